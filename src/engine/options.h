#pragma once

#include <cstddef>
#include <functional>

#include "base/clock.h"
#include "base/error.h"
#include "base/file_system.h"
#include "base/limits.h"
#include "base/random.h"

namespace varve {
class Db;
struct Transaction;
}  // namespace varve

namespace varve::engine {

struct Options {
  Limits limits;
  // Whether a folder without Varve data gets some, beside any other files, or is an error.
  bool create = true;
  // Decoded blocks of all databases.
  std::size_t cache_bytes = kGiB;
  // A database's newest datoms are indexed at this size. At twice this, its writers wait.
  std::size_t memtable_bytes = 64 * kMiB;
  // Journal growth that triggers a checkpoint, and so bounds the replay at start-up.
  std::size_t checkpoint_bytes = 16 * kMiB;
  // Writes that may wait for their turn. More are refused with Code::kBusy.
  std::size_t max_queued_writes = 65'536;
  Millis gc_interval = Millis{3600} * 1000;
  Millis gc_retention = Millis{72} * 3600 * 1000;
  // A query that takes this long is logged. Zero logs none.
  Millis slow_query = 0;
  // Without threads, callers do all the work and Engine::maintain stands in for time passing, so
  // that a simulation is repeatable.
  bool threads = true;
  // Sees each write that changes a schema, with the database before it. It may refuse the write, or
  // append hidden datoms.
  std::function<Status(const Db& before, Transaction& transaction)> review_schema_change;

  // These must outlive the engine and every Db that it gave out.
  FileSystem* fs = &posix_file_system();
  const Clock* clock = &system_clock();
  Random* random = &system_random();
};

}  // namespace varve::engine
