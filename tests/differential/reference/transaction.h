#pragma once

#include <optional>

#include "differential/reference/model.h"

namespace varve::reference {

// What well-typed data forms would change in `model`; nothing if they must be refused.
// The forms are a set: each sees only the database before the transaction.
std::optional<Committed> effect_of(const Form& forms, const Model& model);

}  // namespace varve::reference
