#pragma once

#include "model/ids.h"

namespace varve::builtin {

// On a transaction: the name of the token that it came with. Only the engine asserts it, and
// nothing retracts it.
inline constexpr AttrId kToken{58};

}  // namespace varve::builtin
