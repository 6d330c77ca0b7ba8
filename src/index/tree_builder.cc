#include "index/tree_builder.h"

#include "base/limits.h"
#include "index/order.h"

namespace varve::index {
namespace {

constexpr std::size_t kTextBytes = 64 * kKiB;
constexpr std::size_t kBranchRows = 256;

}  // namespace

Status TreeBuilder::add(Slice slice) {
  while (!slice.empty()) {
    const std::size_t end = std::min(slice.end, slice.begin + leaf_rows_ - leaf_.rows.size());
    // A few rows at a time where text counts, so that a leaf ends close to its size.
    const bool has_text = slice.rows->v.text_bytes() > 0;
    const std::size_t stop = has_text ? std::min(end, slice.begin + 16) : end;
    leaf_.rows.append(*slice.rows, slice.begin, stop);
    slice.begin = stop;
    VARVE_TRY(close_leaf_if_full());
  }
  return {};
}

Status TreeBuilder::add(const Datom& datom, T until) {
  leaf_.rows.push_back(datom);
  leaf_.until.push_back(until);
  return close_leaf_if_full();
}

Result<Tree> TreeBuilder::finish() {
  if (!leaf_.rows.empty()) VARVE_TRY(close_leaf());
  for (std::size_t level = 0; level < branches_.size(); ++level) {
    const std::vector<Child>& children = branches_[level].children;
    if (level + 1 == branches_.size() && children.size() == 1) {
      tree_.root = children[0];
    } else if (!children.empty()) {
      VARVE_TRY(close_branch(level));
    }
  }
  return tree_;
}

Status TreeBuilder::close_leaf_if_full() {
  const bool full = leaf_.rows.size() >= leaf_rows_ || leaf_.rows.v.text_bytes() >= kTextBytes;
  return full ? close_leaf() : Status();
}

Status TreeBuilder::close_leaf() {
  const Datoms& rows = leaf_.rows;
  const std::size_t last = rows.size() - 1;
  tree_.enclose(order_, key_at(rows, 0));
  tree_.enclose(order_, key_at(rows, last));
  VARVE_TRY(
      store(leaf_, previous_.empty() ? Datom() : separator(order_, previous_[0], rows[0]), 0));
  previous_.clear();
  previous_.push_back(rows[last]);
  leaf_.clear();
  return {};
}

Status TreeBuilder::close_branch(std::size_t level) {
  const Node branch = std::exchange(branches_[level], {});
  return store(branch, branch.rows[0], level + 1);
}

// Writes `node`, and makes it the next child of the open branch at `level`.
Status TreeBuilder::store(const Node& node, const Datom& separator, std::size_t level) {
  Child child = node.summary();
  VARVE_ASSIGN(child.block, writer_.add(node.encode(), blob::Compression::kLz4));
  if (level == branches_.size()) branches_.emplace_back();
  Node& parent = branches_[level];
  parent.rows.push_back(separator);
  parent.children.push_back(std::move(child));
  const bool full = parent.rows.size() >= std::min(kBranchRows, leaf_rows_) ||
                    parent.rows.v.text_bytes() >= kTextBytes;
  return full && parent.rows.size() > 1 ? close_branch(level) : Status();
}

}  // namespace varve::index
