#pragma once

#include <cstdint>
#include <future>
#include <optional>

#include "sink/sealing.h"
#include "sink/source.h"
#include "sink/transactor.h"

namespace varve::sink {

// Brings a destination up to date, a transaction at a time. It does no I/O but through the sink's
// engine and connections, and after a failure the next step starts the connector anew.
// Ownership: `sink` and `stop` must outlive it. Threads: one.
class Runtime {
 public:
  enum class Step : std::uint8_t { kOpened, kAdvanced, kCommitted, kIdle };

  Runtime(const Sink& sink, const Cancellation& stop, Source::Options options = {})
      : sink_(sink), stop_(stop), options_(options) {}

  Result<Step> step();
  // The t at which the destination was last known to equal the source; nothing during a backfill.
  [[nodiscard]] std::optional<T> reached() const;
  // Whether the last step left out transactions that it knew of.
  [[nodiscard]] bool behind() const { return !checkpoint_.whole() || checkpoint_.t() < basis_; }

 private:
  Result<Step> advance();
  Status open();
  // Where to go on from, given the destination's own checkpoint, if it keeps one.
  Result<Checkpoint> resume(const materialize::Response::Opened& opened, const Layout& layout,
                            const Progress& progress);
  // Fails as resume() would, but fences nothing. Only for our own connectors.
  Status check_resumable(Patience patience, const Layout& layout, const Progress& progress);
  Result<Checkpoint> start_snapshot(const Db& db, const Progress& progress) const;
  // Whether the open session can take what `db` now has.
  Result<bool> follow_schema(const Db& db);
  Result<Batch> next_snapshot_batch(const Db& db);
  Result<Batch> next_changes(const engine::Snapshot& snapshot);
  void close();
  [[nodiscard]] Error with_remedy(Error error) const;

  const Sink& sink_;
  const Cancellation& stop_;
  Source::Options options_;
  int timeouts_ = 0;  // since the last commit
  Unsealed unsealed_;
  Traits traits_;
  Checkpoint checkpoint_;
  T basis_ = 0;
  T stride_ = 0;  // how many transactions to try to fit in a batch
  std::unique_ptr<const Source> source_;
  std::unique_ptr<Transactor> transactor_;
  std::future<Result<Batch>> read_ahead_;  // of a snapshot, while the destination is busy
};

}  // namespace varve::sink
