#pragma once

#include <optional>

#include "db/db.h"
#include "sink/sealing.h"
#include "sink/session.h"

namespace varve::sink {

// The requests that come before transactions, in the order of its methods.
// Ownership: `sink` must outlive it. Threads: one.
class Handshake {
 public:
  Handshake(const Sink& sink, Patience patience) : sink_(sink), patience_(patience) {}

  Result<Traits> spec();
  // Selects the fields of `planned`.
  Status validate(Layout& planned, const Layout& last, const std::string& config_json);
  // Makes the destination ready for `next`, and saves that as the last layout.
  Status apply(Layout& next, const Layout& last, const Unsealed& unsealed, Progress& progress);
  // The session that has answered an Open.
  Result<Session> open(const materialize::Request& request, materialize::Response::Opened& opened);

 private:
  // Valid until the next call.
  Result<const materialize::Response*> ask(const materialize::Request& request,
                                           std::string_view awaited,
                                           bool (materialize::Response::*is_answer)() const);

  const Sink& sink_;
  Patience patience_;
  std::optional<Session> session_;
  bool reuses_session_ = false;  // Flow starts a connector for each request, and some count on it
};

// Checks a new sink with its connector, changing nothing there, and completes its settings.
Status check_new_sink(Sink& sink, const Cancellation& stop);

}  // namespace varve::sink
