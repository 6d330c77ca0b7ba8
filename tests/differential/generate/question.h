#pragma once

#include "differential/generate/dice.h"
#include "differential/reference/answer.h"

namespace varve::generate {

// A query that must succeed, with its clauses in an order in which they can run.
reference::Question question(Dice& dice, const reference::Model& model, Features& features);

// The same question with every list of clauses, branches and rules in random order.
reference::Question shuffled(Dice& dice, reference::Question question);

}  // namespace varve::generate
