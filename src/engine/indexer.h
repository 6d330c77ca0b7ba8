#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "base/cancellation.h"
#include "engine/context.h"
#include "storage/index_policy.h"
#include "storage/merge_policy.h"

namespace varve::engine {

// Turns memtables into stored runs, and merges those. A database that has been deleted meanwhile is
// no error. Threads: any.
class Indexer {
 public:
  explicit Indexer(const Context& context) : context_(context) {}

  // Stores everything that was committed before the call.
  Status flush(DatabaseId id, const Cancellation& stop);
  // Merges until the policy is content, after waiting for the database's merges in progress.
  Status settle(DatabaseId id, const Cancellation& stop);

  // These serve all databases, and go on to the others when one fails.
  Status flush_due(const Cancellation& stop);
  Status merge_due(const Cancellation& stop, std::uint64_t max_rows = UINT64_MAX);

  [[nodiscard]] std::uint64_t flushes() const { return flushes_; }

 private:
  // A merge that failed. Until it is tried again, only the runs after `barrier` are merged.
  struct Setback {
    Error error;
    T barrier = 0;
    Millis delay = 0;
    Millis retry_at = 0;
  };
  // What is known of a database from watching it.
  struct Progress {
    storage::IndexSchedule schedule;
    T basis = 0;
    Millis changed_at = 0;
    std::optional<Setback> setback;
  };

  // These need mutex_.
  Progress& progress_of(DatabaseId id);
  std::span<const index::RunPtr> free_runs(DatabaseId id, const storage::Database& database);
  void note_merge(DatabaseId id, const index::Run& oldest, const Status& outcome);

  // These are called without it.
  bool is_flush_due(DatabaseId id, const storage::Database& database,
                    const storage::IndexPolicy& policy);
  storage::Pace pace_of(DatabaseId id, const storage::Database& database);
  Result<bool> merge_once(DatabaseId id, storage::Pace pace, std::uint64_t max_rows,
                          const Cancellation& stop);
  Status rewrite(DatabaseId id, std::span<const index::RunPtr> runs, const Schema& schema,
                 const Cancellation& stop);

  Context context_;
  std::atomic<std::uint64_t> flushes_ = 0;
  std::mutex flushing_;
  std::mutex mutex_;
  std::condition_variable merged_;
  std::map<DatabaseId, Progress> progress_;
  // The last t of each merge in progress. Only later runs are free, so that a long merge does not
  // stop the short ones that keep the number of runs down.
  std::multimap<DatabaseId, T> claims_;
};

}  // namespace varve::engine
