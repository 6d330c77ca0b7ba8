#pragma once

#include "index/run.h"

namespace varve::index {

// A run in memory of just this transaction. `schema` is the one that holds after it.
RunPtr sorted_run(const Transaction& transaction, const Schema& schema);

}  // namespace varve::index
