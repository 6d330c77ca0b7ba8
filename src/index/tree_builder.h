#pragma once

#include <cstddef>
#include <vector>

#include "base/error.h"
#include "blob/writer.h"
#include "index/tree_reader.h"

namespace varve::index {

// Builds a stored tree bottom-up from rows in order, holding one open node for each level.
class TreeBuilder {
 public:
  TreeBuilder(Order order, blob::Writer& writer, std::size_t leaf_rows)
      : order_(order), writer_(writer), leaf_rows_(leaf_rows) {}

  Status add(Slice slice);
  // A full leaf is kept as it is: if it is stored, its block is copied.
  Status add(const PlacedLeaf& placed);
  // A datom that was retracted at `until`.
  Status add(const Datom& datom, T until);
  Result<Tree> finish();

 private:
  Status close_leaf_if_full();
  Status close_leaf();
  Status close_branch(std::size_t level);
  Result<Child> store(const Node& node);
  Status attach_leaf(Child child, const Datoms& rows);
  Status attach(Child child, const Datom& separator, std::size_t level);
  [[nodiscard]] bool is_fuller_than(const Datoms& rows, std::size_t fraction) const;

  Order order_;
  blob::Writer& writer_;
  std::size_t leaf_rows_;
  Tree tree_;
  Node leaf_;
  Datoms previous_;             // the last row of the leaf before
  std::vector<Node> branches_;  // from the leaves' parent up
};

}  // namespace varve::index
