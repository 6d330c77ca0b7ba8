#pragma once

#include <cstdint>
#include <vector>

#include "index/node.h"

namespace varve::index {

// What one leaf showed as of some t. It is cached beside the leaf, so that a query of the past,
// like one of the present, scans columns without looking at their times.
class LeafVersion {
 public:
  LeafVersion(const Node& leaf, T t);

  // Those of the leaf's rows [begin, end) that it has.
  [[nodiscard]] Slice part(std::size_t begin, std::size_t end) const;
  [[nodiscard]] std::size_t memory() const;

 private:
  std::vector<std::uint32_t> origins_;  // each row's place in the leaf
  Datoms rows_;
};

}  // namespace varve::index
