#pragma once

#include "sync/shapes/holdings.h"

namespace varve::sync::shapes {

// Gives planned holdings their rows. False if there are more than `most`; they are then useless.
Result<bool> fill_holdings(Holdings& holdings, const Stage& stage, std::size_t most,
                           const Cancellation& stop);
// Takes them through a step. After a failure only their watches are of any use.
Result<Moves> advance_holdings(Holdings& holdings, Step::State& step, Work& work);

}  // namespace varve::sync::shapes
