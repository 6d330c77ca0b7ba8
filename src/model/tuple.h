#pragma once

#include <span>
#include <vector>

#include "model/value.h"

namespace varve {

// A tuple's text sorts as its items do, from the left, a prefix first. Items may be nil or tuples.
Value make_tuple_value(std::span<const ValueView> items);
std::vector<Value> tuple_items(ValueView tuple);

// Whether a tuple's text, which may be hostile, is what make_tuple_value makes of items that
// `accepts`, nested no deeper than Limits' default. That is asked only of items other than tuples.
bool is_tuple_of(ValueView tuple, bool (*accepts)(ValueView));

}  // namespace varve
