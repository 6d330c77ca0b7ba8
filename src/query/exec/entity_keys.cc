#include "query/exec/entity_keys.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace varve::query {
namespace {

// Only by the bytes in which the ids differ, which are few.
void radix_sort(std::vector<EntityKey>& keys) {
  std::uint64_t differing = 0;
  for (const EntityKey key : keys) differing |= raw(key.entity()) ^ raw(keys.front().entity());
  std::vector<EntityKey> other(keys.size());
  for (int shift = 0; differing >> shift != 0; shift += 8) {
    if ((differing >> shift & 0xff) == 0) continue;
    const auto digit = [&](EntityKey key) { return raw(key.entity()) >> shift & 0xff; };
    std::array<Row, 256> places{};
    for (const EntityKey key : keys) ++places[digit(key)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), Row{0});
    for (const EntityKey key : keys) other[places[digit(key)]++] = key;
    keys.swap(other);
  }
}

bool ids_ascend(std::span<const std::int64_t> words) {
  auto signs = static_cast<std::uint64_t>(words[0]);
  for (std::size_t row = 1; row < words.size(); ++row) {
    const auto id = static_cast<std::uint64_t>(words[row]);
    signs |= id | (id - static_cast<std::uint64_t>(words[row - 1]));
  }
  return signs >> 63 == 0;
}

}  // namespace

SortedEntities::SortedEntities(const Vector& column) : ids_(column.words()) {
  if (column.all_of(ValueType::kLong) && ids_ascend(ids_)) return;
  const std::vector<EntityKey> keys = sorted_entities(column);
  sorted_.resize(keys.size());
  rows_.resize(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    sorted_[i] = static_cast<std::int64_t>(keys[i].entity());
    rows_[i] = keys[i].row();
  }
  ids_ = sorted_;
}

std::vector<EntityKey> sorted_entities(const Vector& column) {
  constexpr std::uint64_t kBeyondIds = std::uint64_t{1} << (64 - EntityKey::kRowBits);
  constexpr std::size_t kFewKeys = 64;
  const auto words = column.words();
  const bool all_longs = column.all_of(ValueType::kLong);
  std::vector<EntityKey> keys(words.size());
  std::size_t count = 0;
  for (std::size_t row = 0; row < words.size(); ++row) {
    const auto e = static_cast<EntityId>(words[row]);
    keys[count] = {e, row};
    count += raw(e) < kBeyondIds && (all_longs || column.type(row) == ValueType::kLong) ? 1 : 0;
  }
  keys.resize(count);
  if (std::ranges::is_sorted(keys)) return keys;
  if (count < kFewKeys) {
    std::ranges::sort(keys);
  } else {
    radix_sort(keys);
  }
  return keys;
}

}  // namespace varve::query
