#pragma once

#include <span>
#include <vector>

#include "model/value.h"

namespace varve {

// A tuple's text sorts as its items do, from the left, a prefix first. Items may be nil or tuples.
Value make_tuple_value(std::span<const ValueView> items);
std::vector<Value> tuple_items(ValueView tuple);

}  // namespace varve
