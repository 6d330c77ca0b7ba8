#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "index/node.h"

namespace varve::index {

// Datoms in one order. A tree in memory is persistent: a copy is cheap and is not affected by
// edits. A stored one is never edited.
struct Tree {
  Child root;
  // Enclose lead_of every key, so that most lookups skip most runs without reading them.
  std::uint64_t least = UINT64_MAX;
  std::uint64_t greatest = 0;

  // A tree in memory, not to be edited, of these rows of `datoms`, which are in order.
  static Tree of_sorted(Order order, const Datoms& datoms, std::span<const std::uint32_t> rows);

  [[nodiscard]] std::uint64_t size() const { return root.count; }
  [[nodiscard]] bool empty() const { return root.count == 0; }
  void enclose(Order order, const Key& key);

  // `datom` is newer than any with its key. Either all of a tree's rows have an `until`, or none.
  void insert(Order order, const Datom& datom, std::optional<T> until = {});
  // Removes the only row with this key and returns its t; nothing if there is none.
  std::optional<T> erase(Order order, const Key& key);
};

}  // namespace varve::index
