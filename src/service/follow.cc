#include "service/follow.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "model/convert.h"
#include "service/entities.h"

namespace varve::service {
namespace {

// A Cancellation wakes nobody, so waits look at it this often.
constexpr std::chrono::milliseconds kPatience{100};

// Gives one database's snapshots as they come.
class Follower {
 public:
  Follower(engine::Engine& engine, const std::string& name) : engine_(engine), name_(name) {}

  // The first call does not wait. Later ones wait for a change, but may return without one.
  Result<engine::SnapshotPtr> next(const Cancellation& stop) {
    if (watch_) {
      wait();
    } else {
      VARVE_ASSIGN(watch_, engine_.watch(name_, [this] { wake(); }));
    }
    VARVE_TRY(check_cancellation(stop));
    VARVE_ASSIGN(engine::SnapshotPtr snapshot, engine_.snapshot(name_));
    if (!id_) id_ = snapshot->id;
    if (snapshot->id != id_) return fail(Code::kNotFound, "database " + name_ + " was deleted");
    return snapshot;
  }

 private:
  void wake() {
    {
      const std::scoped_lock lock(mutex_);
      if (std::exchange(changed_, true)) return;
    }
    woken_.notify_one();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, kPatience, [this] { return changed_; });
    changed_ = false;
  }

  engine::Engine& engine_;
  const std::string& name_;
  std::optional<DatabaseId> id_;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool changed_ = false;
  std::unique_ptr<engine::Watch> watch_;  // last, so that it ends before what it uses
};

LogEntry to_entry(const Schema& schema, const Transaction& transaction) {
  LogEntry entry{transaction.t, transaction.instant};
  entry.changes.reserve(transaction.datoms.size());
  for (std::size_t row = 0; row < transaction.datoms.size(); ++row) {
    const Datom datom = transaction.datoms[row];
    entry.changes.push_back(
        {datom.e, attribute_name(schema, datom.a), to_form(datom.v), datom.added});
  }
  return entry;
}

bool adds_idents(const Datoms& datoms) {
  for (std::size_t row = 0; row < datoms.size(); ++row) {
    if (datoms.a[row] == builtin::kIdent && is_added(datoms.stamp[row])) return true;
  }
  return false;
}

class Subscription {
 public:
  Subscription(const Subscriber& subscriber, const Clock& clock, const engine::Snapshot& first,
               T after)
      : subscriber_(subscriber),
        clock_(clock),
        reported_(after),
        first_basis_(first.db.basis()),
        index_basis_(first.index_basis),
        last_heartbeat_(clock.elapsed()) {}

  // Tells the subscriber what is new in `snapshot`.
  Status advance(const engine::Snapshot& snapshot, const Cancellation& stop) {
    VARVE_TRY(report(snapshot, stop));
    if (snapshot.index_basis != index_basis_) {
      index_basis_ = snapshot.index_basis;
      VARVE_TRY(subscriber_.indexed(index_basis_));
    }
    if (clock_.elapsed() - last_heartbeat_ < kHeartbeatInterval) return {};
    last_heartbeat_ = clock_.elapsed();
    return subscriber_.heartbeat(snapshot.db.basis());
  }

  [[nodiscard]] bool has_stale_idents() const { return stale_idents_; }

 private:
  Status report(const engine::Snapshot& snapshot, const Cancellation& stop) {
    if (reported_ >= snapshot.db.basis()) return {};
    log::Feed feed(*snapshot.log, reported_ + 1);
    while (!stale_idents_) {
      VARVE_TRY(check_cancellation(stop));
      VARVE_ASSIGN(const Transaction* transaction, feed.next());
      if (transaction == nullptr) break;
      VARVE_TRY(subscriber_.report(*transaction));
      reported_ = transaction->t;
      stale_idents_ = reported_ > first_basis_ && adds_idents(transaction->datoms);
    }
    return {};
  }

  const Subscriber& subscriber_;
  const Clock& clock_;
  T reported_;
  T first_basis_;
  T index_basis_;
  Millis last_heartbeat_;
  bool stale_idents_ = false;
};

}  // namespace

Status check_cancellation(const Cancellation& stop) {
  if (stop.cancelled()) return fail(Code::kCancelled, "the operation was cancelled");
  return {};
}

Status read_log(const engine::Snapshot& snapshot, T from, T end,
                const Service::Visitor<Transaction>& visit, const Cancellation& stop) {
  from = std::max<T>(from, 1);
  if (from >= end || from > snapshot.db.basis()) return {};
  log::Feed feed(*snapshot.log, from);
  while (true) {
    VARVE_TRY(check_cancellation(stop));
    VARVE_ASSIGN(const Transaction* transaction, feed.next());
    if (transaction == nullptr || transaction->t >= end) return {};
    VARVE_TRY(visit(*transaction));
  }
}

Status read_log(engine::Engine& engine, const std::string& name, T from, bool follow,
                const Service::Visitor<LogEntry>& visit, const Cancellation& stop) {
  Follower follower(engine, name);
  while (true) {
    VARVE_ASSIGN(const engine::SnapshotPtr snapshot, follower.next(stop));
    const auto visit_entry = [&](const Transaction& transaction) {
      return visit(to_entry(snapshot->db.schema(), transaction));
    };
    const T end = snapshot->db.basis() + 1;
    VARVE_TRY(read_log(*snapshot, from, end, visit_entry, stop));
    if (!follow) return {};
    from = std::max(from, end);
  }
}

Result<T> wait_for_basis(engine::Engine& engine, const std::string& name, T t,
                         const Cancellation& stop) {
  Follower follower(engine, name);
  while (true) {
    VARVE_ASSIGN(const engine::SnapshotPtr snapshot, follower.next(stop));
    if (snapshot->db.basis() >= t) return snapshot->db.basis();
  }
}

Result<engine::SnapshotPtr> wait_for_snapshot(engine::Engine& engine, const std::string& name, T t,
                                              Millis patience, const Cancellation& stop) {
  const Clock& clock = *engine.options().clock;
  const Millis deadline = clock.elapsed() + patience;
  Follower follower(engine, name);
  while (true) {
    VARVE_ASSIGN(engine::SnapshotPtr snapshot, follower.next(stop));
    if (snapshot->db.basis() >= t) return snapshot;
    if (clock.elapsed() < deadline) continue;
    return fail(Code::kTimeout,
                fmt::format("database {} is at t {}, and did not reach {} within {} ms", name,
                            snapshot->db.basis(), t, patience),
                {}, "check that the t is this database's, or wait longer");
  }
}

Status follow_log(engine::Engine& engine, const std::string& name, Position after,
                  const LogFollower& follower, const Cancellation& stop) {
  Follower snapshots(engine, name);
  while (true) {
    VARVE_ASSIGN(const engine::SnapshotPtr snapshot, snapshots.next(stop));
    const Db& db = snapshot->db;
    VARVE_ASSIGN(const bool passed, db.has_passed(after));
    if (!passed) {
      return fail(Code::kConflict,
                  fmt::format("the history of {} does not have that transaction {}: the database "
                              "was restored, or is another",
                              name, after.t),
                  {}, "read it afresh, and follow from there");
    }
    if (after.t < db.basis()) {
      const auto report = [&](const Transaction& next) { return follower.report(db, next); };
      VARVE_TRY(read_log(*snapshot, after.t + 1, db.basis() + 1, report, stop));
      VARVE_ASSIGN(after, db.position(db.basis()));
    }
    VARVE_ASSIGN(const bool goes_on, follower.idle(after));
    if (!goes_on) return {};
  }
}

Status subscribe(engine::Engine& engine, const std::string& name, T after,
                 const Subscriber& subscriber, const Cancellation& stop) {
  Follower follower(engine, name);
  VARVE_ASSIGN(engine::SnapshotPtr snapshot, follower.next(stop));
  VARVE_TRY(subscriber.begin(*snapshot));
  Subscription subscription(subscriber, *engine.options().clock, *snapshot, after);
  while (true) {
    VARVE_TRY(subscription.advance(*snapshot, stop));
    if (subscription.has_stale_idents()) return {};
    VARVE_ASSIGN(snapshot, follower.next(stop));
  }
}

}  // namespace varve::service
