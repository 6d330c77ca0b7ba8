#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/cow.h"
#include "base/limits.h"
#include "blob/block.h"
#include "index/range.h"

namespace varve::index {

// The size of a leaf that is never edited. Larger leaves compress and scan better; smaller ones
// make an uncached lookup cheaper.
inline constexpr std::size_t kLeafRows = 2048;
inline constexpr std::size_t kLeafTextBytes = 64 * kKiB;

struct Node;

// A subtree: in memory if `node` is set, else stored at `block`.
struct Child {
  Cow<Node> node;
  blob::BlockRef block;
  std::uint64_t count = 0;  // of rows in its leaves
  T oldest = UINT64_MAX;    // these two enclose every t and `until` in it
  T newest = 0;
};

// A node of a counted B+-tree, alike in memory and in the store. Rows sort by key, then by t.
//
// A leaf's rows are datoms. A branch's row i separates its children: it sorts after everything in
// child i - 1 and not after anything in child i. Its row 0 is never consulted.
struct Node {
  Datoms rows;
  std::vector<T> until;  // in a leaf of ended datoms, when each was retracted; else empty
  std::vector<Child> children;

  [[nodiscard]] bool is_leaf() const { return children.empty(); }
  // The first child of a branch that may hold `key` or anything after it.
  [[nodiscard]] std::size_t first_child(Order order, const Key& key) const;
  // The last child of a branch that may hold `key` or anything before it.
  [[nodiscard]] std::size_t last_child(Order order, const Key& key) const;
  // A Child with this node's count and range of t, that does not yet say where the node is.
  [[nodiscard]] Child summary() const;
  void append(const Node& other, std::size_t begin, std::size_t end);
  void clear();

  // A branch's children must be stored.
  [[nodiscard]] std::string encode() const;
  static std::optional<Node> decode(std::string_view bytes);
  [[nodiscard]] std::size_t memory() const;
};

void put_stored_child(std::string& out, const Child& child);
Child read_stored_child(ByteReader& in);

}  // namespace varve::index
