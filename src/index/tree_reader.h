#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>

#include "base/error.h"
#include "blob/shelf.h"
#include "index/tree.h"

namespace varve::index {

// A range, with the leads of its ends worked out once for all the trees that it is tried on.
struct Bounds {
  Range range;
  std::uint64_t least = 0;
  std::uint64_t greatest = UINT64_MAX;

  static Bounds of(const Range& range);
  [[nodiscard]] bool misses(const Tree& tree) const {
    return tree.empty() || least > tree.greatest || greatest < tree.least;
  }
};

// A node and, if it came from the store, a hold on it.
struct NodeHandle {
  const Node* node = nullptr;
  std::shared_ptr<const Node> owner;
};

// Rows [begin, end) of a leaf.
struct LeafRows {
  const Node* leaf = nullptr;
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] bool empty() const { return begin == end; }
};

// A leaf, and where it is stored; `blob` is null if it is not.
struct PlacedLeaf {
  const Node* leaf = nullptr;
  const Child* child = nullptr;
  const blob::Blob* blob = nullptr;
};

// Walks the leaves of a tree. It keeps its path, so that a seek near the last one reads nothing.
// Ownership: the tree, the blobs and the bounds must outlive it. Threads: one.
class TreeReader {
 public:
  // It may skip subtrees that have no t or `until` within [first, last].
  TreeReader(const Tree& tree, const blob::Blobs& blobs, T first, T last, blob::Caching caching)
      : tree_(&tree), blobs_(&blobs), first_(first), last_(last), caching_(caching) {}

  // Starts over on `bounds`, and gives its first rows; none at its end.
  Result<LeafRows> seek(const Bounds& bounds);
  // The following leaf's rows. Those given before are no longer valid.
  Result<LeafRows> next() { return finished_ ? LeafRows() : walk(path_.size() - 1, SIZE_MAX); }
  // The leaf whose rows were given last.
  [[nodiscard]] PlacedLeaf leaf() const;

 private:
  struct Level {
    NodeHandle handle;
    std::size_t place = 0;  // among its parent's children
  };

  Result<LeafRows> walk(std::size_t level, std::size_t child);
  Status enter(std::size_t level, const Child& child, std::size_t place);
  [[nodiscard]] std::size_t start_in(const Node& node) const;
  LeafRows take(const Node& leaf, std::size_t begin);

  const Tree* tree_;
  const blob::Blobs* blobs_;
  T first_;
  T last_;
  blob::Caching caching_;
  const Range* range_ = nullptr;
  absl::InlinedVector<Level, 4> path_;  // from the root
  std::size_t begin_ = 0;               // where the last rows that were given began
  bool finished_ = true;
};

// How many rows lie within `bounds`. It reads at most two paths.
Result<std::uint64_t> count_rows(const Tree& tree, const blob::Blobs& blobs, const Bounds& bounds);

// Appends up to `limit` rows of one leaf, from the tree's row number `rank` on.
Status copy_rows(const Tree& tree, const blob::Blobs& blobs, std::uint64_t rank, std::size_t limit,
                 Datoms& out);

}  // namespace varve::index
