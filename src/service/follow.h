#pragma once

#include <functional>
#include <string>

#include "engine/engine.h"
#include "service/service.h"

// Reading the log, and waiting for it to grow. Each reader pulls from snapshots at its own pace, so
// none costs the writer more than a wake-up. A wait ends with Code::kNotFound if its database is
// deleted, and with Code::kCancelled soon after `stop` is cancelled.
namespace varve::service {

Status check_cancellation(const Cancellation& stop);

// Visits the transactions from `from` up to but without `end`, and never transaction 0.
Status read_log(const engine::Snapshot& snapshot, T from, T end,
                const Service::Visitor<Transaction>& visit, const Cancellation& stop);

// As Service::log, except that being cancelled is an error here even when following.
Status read_log(engine::Engine& engine, const std::string& name, T from, bool follow,
                const Service::Visitor<LogEntry>& visit, const Cancellation& stop);

// Returns the basis, once it is at least `t`.
Result<T> wait_for_basis(engine::Engine& engine, const std::string& name, T t,
                         const Cancellation& stop);

// A snapshot whose basis is at least `t`; Code::kTimeout if there is none within `patience`.
Result<engine::SnapshotPtr> wait_for_snapshot(engine::Engine& engine, const std::string& name, T t,
                                              Millis patience, const Cancellation& stop);

// An error from either function ends the following.
struct LogFollower {
  std::function<Status(const Db& db, const Transaction&)> report;
  // Called when all through `reached` are reported, and some ten times a second while no more come.
  // It says whether to go on.
  std::function<Result<bool>(Position reached)> idle;
};

// Reports the transactions after a position. Code::kConflict if the history has not passed it.
Status follow_log(engine::Engine& engine, const std::string& name, Position after,
                  const LogFollower& follower, const Cancellation& stop);

inline constexpr Millis kHeartbeatInterval = 10'000;

// An error from any function ends the subscription.
struct Subscriber {
  std::function<Status(const engine::Snapshot&)> begin;
  Service::Visitor<Transaction> report;
  std::function<Status(T index_basis)> indexed;
  std::function<Status(T basis)> heartbeat;
};

// Reports every transaction after `after`. It ends without an error after reporting one that is
// newer than begin's snapshot and adds idents: a Corium peer forgets idents that it learns from
// reports, and keeps only those that a subscription began with.
Status subscribe(engine::Engine& engine, const std::string& name, T after,
                 const Subscriber& subscriber, const Cancellation& stop);

}  // namespace varve::service
