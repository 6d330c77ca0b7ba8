#include "index/order.h"

#include <bit>
#include <cstring>

namespace varve::index {
namespace {

ValueView shortened(ValueView before, ValueView after) {
  if (!is_text(after.type())) return after;
  if (before.type() != after.type()) return {after.type(), after.text().substr(0, 0)};
  const std::string_view text = after.text();
  const auto common = std::ranges::mismatch(before.text(), text).in2 - text.begin();
  return {after.type(), text.substr(0, common + 1)};
}

}  // namespace

std::uint64_t lead_of(Order order, const Key& key) {
  if (leads_with_entity(order)) return raw(key.e);
  std::uint64_t start = 0;
  if (!is_text(key.v.type())) {
    start = static_cast<std::uint64_t>(key.v.word()) ^ (std::uint64_t{1} << 63);
  } else if (const std::string_view text = key.v.text(); !text.empty()) {
    std::memcpy(&start, text.data(), std::min(text.size(), sizeof start));
    start = std::byteswap(start);
  }
  return std::uint64_t{raw(key.v.type())} << 60 | start >> 4;
}

Datom separator(Order order, const Datom& before, const Datom& after) {
  Datom least = {kLeastEntity, kLeastAttribute, {}, 0, false};
  const auto take_entity = [&] { return (least.e = after.e) == before.e; };
  const auto take_attribute = [&] { return (least.a = after.a) == before.a; };
  const auto take_value = [&] {
    const bool same = after.v == before.v;
    least.v = same ? after.v : shortened(before.v, after.v);
    return same;
  };
  const bool same_key = leads_with_entity(order)
                            ? take_entity() && take_attribute() && take_value()
                            : take_value() && take_attribute() && take_entity();
  return same_key ? after : least;
}

}  // namespace varve::index
