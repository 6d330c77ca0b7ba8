#pragma once

#include <optional>
#include <vector>

#include "query/plan/plan.h"
#include "query/tuning.h"

namespace varve::query {

// How threads share a plan. Its work is cut into morsels, each of which one thread takes through
// the steps from `begin` to `end`. Later steps remember rows, so the threads take turns at them.
struct Split {
  std::size_t threads = 0;
  std::size_t begin = 0;
  std::size_t end = 0;
  // Morsels are either these parts of the first step's scan, or so many rows of the steps before
  // `begin`, which the query's own thread runs.
  std::vector<EntitySpan> spans;
  std::size_t morsel_rows = 0;
};

// Nothing if the plan is best left to one thread.
Result<std::optional<Split>> split_plan(const Plan& plan, const Limits& limits,
                                        const Tuning& tuning);

}  // namespace varve::query
