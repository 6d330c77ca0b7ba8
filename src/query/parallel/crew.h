#pragma once

#include "query/parallel/split.h"
#include "query/results/results.h"

namespace varve::query {

// Runs `plan` on several threads, and adds its rows to `results`, which must hold them back until
// it is finished. Of several errors it gives that of the earliest morsel, as one thread would.
Status run_split(Runtime& runtime, const Plan& plan, const Split& split, const Tuning& tuning,
                 Results& results);

}  // namespace varve::query
