#pragma once

#include <compare>
#include <optional>

#include "base/error.h"
#include "model/decimal.h"
#include "model/value.h"

namespace varve::query {

constexpr bool is_big_number(ValueType type) {
  return type == ValueType::kBigint || type == ValueType::kBigdec;
}
constexpr bool is_number(ValueType type) {
  return type == ValueType::kLong || type == ValueType::kDouble || is_big_number(type);
}

// `number` is of any number type.
double as_double(ValueView number);
// `number` is a long, bigint or bigdec.
Decimal as_decimal(ValueView number);

// The order of predicates: numbers and instants by magnitude, with NaN unordered, and other values
// within their type. Nothing if the types have no common order.
std::optional<std::partial_ordering> compare_values(ValueView a, ValueView b);

// The total order of sorting, which agrees with compare_values wherever that says less or greater.
// Only the same value is equal.
std::strong_ordering sort_order(ValueView a, ValueView b);

inline bool sorts_before(ValueView a, ValueView b) { return sort_order(a, b) < 0; }

}  // namespace varve::query
