#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

#include "index/range.h"

// Comparing and searching in an index's order. A tree of AEVT or AVET holds one attribute, so the
// four orders come down to two: (e, a, v) and (v, a, e).
namespace varve::index {

constexpr bool leads_with_entity(Order order) {
  return order == Order::kEavt || order == Order::kAevt;
}
constexpr bool is_per_attribute(Order order) {
  return order == Order::kAevt || order == Order::kAvet;
}

inline Key key_at(const Datoms& rows, std::size_t row) {
  return {rows.e[row], rows.a[row], rows.v[row]};
}

[[gnu::always_inline]] inline std::strong_ordering compare(Order order, const Datoms& rows,
                                                           std::size_t row, const Key& key) {
  if (leads_with_entity(order)) {
    if (rows.e[row] != key.e) return rows.e[row] <=> key.e;
    if (rows.a[row] != key.a) return rows.a[row] <=> key.a;
    return rows.v[row] <=> key.v;
  }
  if (const auto by_value = rows.v[row] <=> key.v; by_value != 0) return by_value;
  if (rows.a[row] != key.a) return rows.a[row] <=> key.a;
  return rows.e[row] <=> key.e;
}

// The first row of [begin, end) for which `before` is false, or `end`.
template <typename Before>
std::size_t bisect(std::size_t begin, std::size_t end, const Before& before) {
  while (begin < end) {
    const std::size_t middle = begin + (end - begin) / 2;
    if (before(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

// As bisect, but quicker the nearer the answer is to `begin`.
template <typename Before>
std::size_t gallop(std::size_t begin, std::size_t end, const Before& before) {
  for (std::size_t step = 1; begin < end; step *= 2) {
    const std::size_t probe = std::min(begin + step, end) - 1;
    if (!before(probe)) return bisect(begin, probe, before);
    begin = probe + 1;
  }
  return end;
}

// Tests for bisect and gallop. They refer to their arguments.
inline auto below(Order order, const Datoms& rows, const Key& key) {
  return [order, &rows, &key](std::size_t row) { return compare(order, rows, row, key) < 0; };
}
inline auto at_most(Order order, const Datoms& rows, const Key& key) {
  return [order, &rows, &key](std::size_t row) { return compare(order, rows, row, key) <= 0; };
}

// The first row of a leaf that is not below `key`. Entity ids are mostly dense, so the search for
// one starts where an even spread would put it.
inline std::size_t locate(Order order, const Datoms& rows, const Key& key) {
  const auto before = below(order, rows, key);
  const std::size_t last = rows.size() - 1;
  if (!leads_with_entity(order) || key.e <= rows.e[0] || key.e > rows.e[last]) {
    return before(0) ? bisect(1, last + 1, before) : 0;
  }
  const auto offset = [&](EntityId e) { return static_cast<double>(raw(e) - raw(rows.e[0])); };
  const auto guess =
      static_cast<std::size_t>(offset(key.e) / offset(rows.e[last]) * static_cast<double>(last));
  if (before(guess)) return gallop(guess + 1, last + 1, before);
  return guess - gallop(0, guess, [&](std::size_t back) { return !before(guess - 1 - back); });
}

// The start of a key as one number that never decreases as keys grow.
std::uint64_t lead_of(Order order, const Key& key);

// The shortest datom that sorts after `before` and not after `after`, by key and then by t. Its
// stamp is zero unless their keys are equal. Its value points into that of `after`.
Datom separator(Order order, const Datom& before, const Datom& after);

}  // namespace varve::index
