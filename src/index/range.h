#pragma once

#include <compare>
#include <cstdint>

#include "model/datom.h"

namespace varve::index {

// EAVT holds every visible datom, and VAET every visible ref. AEVT and AVET are kept per
// attribute; AVET only for those that are indexed or unique.
enum class Order : std::uint8_t { kEavt, kAevt, kAvet, kVaet };

// No datom has these ids, so they sort strictly outside the real ones.
inline constexpr EntityId kLeastEntity{0};
inline constexpr EntityId kGreatestEntity{UINT64_MAX};
inline constexpr AttrId kLeastAttribute{0};
inline constexpr AttrId kGreatestAttribute{UINT32_MAX};

// A place in an index. The default sorts before every datom.
struct Key {
  EntityId e = kLeastEntity;
  AttrId a = kLeastAttribute;
  ValueView v;
};

// The datoms with from <= key <= to. In AEVT and AVET both ends have the same attribute.
// The ends' values are views: a cursor copies them.
struct Range {
  Order order = Order::kEavt;
  Key from;
  Key to = {kGreatestEntity, kGreatestAttribute, ValueView::top()};

  // EAVT
  static Range entity(EntityId e) {
    return {Order::kEavt, {e}, {e, kGreatestAttribute, ValueView::top()}};
  }
  // AEVT
  static Range attribute(AttrId a) {
    return {Order::kAevt, {kLeastEntity, a}, {kGreatestEntity, a, ValueView::top()}};
  }
  static Range values(EntityId e, AttrId a) {
    return {Order::kAevt, {e, a}, {e, a, ValueView::top()}};
  }
  static Range fact(EntityId e, AttrId a, ValueView v) {
    return {Order::kAevt, {e, a, v}, {e, a, v}};
  }
  // AVET. To leave out `low` itself, set from.e to kGreatestEntity; for `high`, to.e to the least.
  static Range between(AttrId a, ValueView low, ValueView high) {
    return {Order::kAvet, {kLeastEntity, a, low}, {kGreatestEntity, a, high}};
  }
  static Range holders(AttrId a, ValueView v) { return between(a, v, v); }
  // VAET
  static Range referrers(EntityId target) {
    const ValueView v = ValueView::ref(target);
    return {
        Order::kVaet, {kLeastEntity, kLeastAttribute, v}, {kGreatestEntity, kGreatestAttribute, v}};
  }
  static Range referrers(EntityId target, AttrId a) {
    const ValueView v = ValueView::ref(target);
    return {Order::kVaet, {kLeastEntity, a, v}, {kGreatestEntity, a, v}};
  }
};

// Rows [begin, end) of some columns.
struct Slice {
  const Datoms* rows = nullptr;
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] bool empty() const { return begin == end; }
  [[nodiscard]] std::size_t size() const { return end - begin; }
};

}  // namespace varve::index
