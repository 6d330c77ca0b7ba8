#pragma once

#include <cstdint>

#include "base/error.h"
#include "db/db.h"

namespace varve {

// Estimates for one attribute, for the planner.
struct AttributeStats {
  std::uint64_t datoms = 0;  // when it was sampled
  double values_per_entity = 1;
  double distinct_values = 1;
  Column sample;  // up to 256 values from across the attribute, sorted
};

struct Counts {
  std::uint64_t datoms = 0;
  std::uint64_t entities = 0;
  std::uint64_t attributes = 0;  // that have datoms
};

// Exact counts of a view, without the schema given at creation (t = 0). It scans the view.
Result<Counts> count_datoms(const Db& db);

}  // namespace varve
