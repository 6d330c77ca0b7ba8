#pragma once

#include "differential/reference/model.h"

namespace varve::reference {

// A map, or nil if nothing matches.
Form pull(const Model& model, const FactTable& facts, const Form& pattern, Id e);

}  // namespace varve::reference
