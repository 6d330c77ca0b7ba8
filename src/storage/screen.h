#pragma once

#include "base/cancellation.h"
#include "base/error.h"
#include "index/run.h"
#include "model/schema.h"

// For parts that came from outside. Readers take some things for granted once a checksum holds,
// storage::verify among them; these check those things first. They fail with Code::kDamaged.
namespace varve::storage {

// Follows a log from transaction 0.
class LogScreen {
 public:
  // Checks that the next transaction's ids and values fit the schema. Errors have no place.
  Status add(const Transaction& transaction);

  [[nodiscard]] const Schema& schema() const { return schema_; }

 private:
  Schema schema_;
  std::uint64_t next_entity_ = 0;
  Millis instant_ = INT64_MIN;
};

// Checks that a stored run's trees are trees, and that their separators, counts and bounds are true
// of their rows. `schema` is the one that the log ends with.
Status screen_run(const index::Run& run, const Schema& schema, const Cancellation& stop);

}  // namespace varve::storage
