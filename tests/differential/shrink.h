#pragma once

#include "differential/scenario.h"

namespace varve::test {

// Drops steps, forms, map entries and clauses for as long as the same kind of fault remains.
Scenario shrink(Scenario scenario);

}  // namespace varve::test
