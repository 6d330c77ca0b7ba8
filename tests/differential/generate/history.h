#pragma once

#include "differential/generate/dice.h"
#include "differential/reference/model.h"

namespace varve::generate {

// It has at least two ref attributes, a long and a string.
edn::Form schema(Dice& dice, Features& features);

// The next transaction for `model`. It is well typed, but the data may refuse it.
edn::Form transaction(Dice& dice, const reference::Model& model, Features& features);

}  // namespace varve::generate
