#pragma once

#include <string>

#include "sink/batch.h"
#include "sink/session.h"

namespace varve::sink {

// The runtime's side of the protocol's transactions, on a session that has been opened. After a
// failure it is of no further use. Ownership: `sink` must outlive it. Threads: the session's.
class Transactor {
 public:
  struct Options {
    bool loads = true;              // else the destination has a key exactly if the source had
    bool keeps_checkpoint = false;  // the destination does, and commits it with the rows
    bool any_order = false;         // else a binding's Stores go in the order of their keys
    Millis commit_patience = 0;
  };

  Transactor(const Sink& sink, Layout layout, Progress progress, Session session, Options options);

  // Comes first, and lets the connector finish what an earlier session left.
  Status acknowledge();
  // Returns once the destination has committed it. `from` is where the destination stands.
  Status commit(const Checkpoint& from, Batch& batch);
  // Between transactions, notices a connector that has ended.
  Status check_idle();

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const Progress& progress() const { return progress_; }

 private:
  using Response = materialize::Response;

  [[nodiscard]] bool is_delta(int binding) const;
  [[nodiscard]] bool loads(int binding) const;
  Status load(Batch& batch);
  Status take_loaded(Batch& batch, const Response& response) const;
  Status flush(const Checkpoint& from, Batch& batch);
  Status store(const Batch& batch);
  Status store_row(const Batch& batch, int binding, const Batch::Row& row);
  Status start_commit(const Checkpoint& end);
  Status take_state(const flow::ConnectorState& state);

  const Sink& sink_;
  Layout layout_;
  Progress progress_;
  Session session_;
  Options options_;
  std::string patches_;                 // of the last response, which the next request echoes
  materialize::Request store_request_;  // kept for its buffers
};

}  // namespace varve::sink
