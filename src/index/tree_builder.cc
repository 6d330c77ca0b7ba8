#include "index/tree_builder.h"

#include "index/order.h"

namespace varve::index {
namespace {

constexpr std::size_t kBranchRows = 256;

}  // namespace

Status TreeBuilder::add(Slice slice) {
  while (!slice.empty()) {
    const std::size_t end = std::min(slice.end, slice.begin + leaf_rows_ - leaf_.rows.size());
    // A few rows at a time where text counts, so that a leaf ends close to its size.
    const bool has_text = slice.rows->v.text_bytes() > 0;
    const std::size_t stop = has_text ? std::min(end, slice.begin + 64) : end;
    leaf_.rows.append(*slice.rows, slice.begin, stop);
    slice.begin = stop;
    VARVE_TRY(close_leaf_if_full());
  }
  return {};
}

Status TreeBuilder::add(const PlacedLeaf& placed) {
  const Datoms& rows = placed.leaf->rows;
  if (!is_fuller_than(rows, 3) || rows.size() > leaf_rows_) return add({&rows, 0, rows.size()});
  if (!leaf_.rows.empty() && !is_fuller_than(leaf_.rows, 3)) {
    // Too few to stand alone. Shared evenly, they do not spill into every leaf that follows.
    const std::size_t half = (rows.size() - std::min(rows.size(), leaf_.rows.size())) / 2;
    VARVE_TRY(add({&rows, 0, half}));
    if (leaf_.rows.size() + rows.size() - half > leaf_rows_) VARVE_TRY(close_leaf());
    return add({&rows, half, rows.size()});
  }
  if (!leaf_.rows.empty()) VARVE_TRY(close_leaf());
  Child child = *placed.child;
  if (placed.blob != nullptr) {
    VARVE_ASSIGN(child.block, writer_.copy(*placed.blob, child.block));
  } else {
    VARVE_ASSIGN(child, store(*placed.leaf));
  }
  return attach_leaf(std::move(child), rows);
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

// Whether a leaf has at least 1/fraction of what it may hold.
bool TreeBuilder::is_fuller_than(const Datoms& rows, std::size_t fraction) const {
  return rows.size() * fraction >= leaf_rows_ || rows.v.text_bytes() * fraction >= kLeafTextBytes;
}

Status TreeBuilder::close_leaf_if_full() {
  return is_fuller_than(leaf_.rows, 1) ? close_leaf() : Status();
}

Status TreeBuilder::close_leaf() {
  VARVE_ASSIGN(Child child, store(leaf_));
  VARVE_TRY(attach_leaf(std::move(child), leaf_.rows));
  leaf_.clear();
  return {};
}

Status TreeBuilder::close_branch(std::size_t level) {
  const Node branch = std::exchange(branches_[level], {});
  VARVE_ASSIGN(Child child, store(branch));
  return attach(std::move(child), branch.rows[0], level + 1);
}

Result<Child> TreeBuilder::store(const Node& node) {
  Child child = node.summary();
  VARVE_ASSIGN(child.block, writer_.add(node.encode(), blob::Compression::kLz4));
  return child;
}

Status TreeBuilder::attach_leaf(Child child, const Datoms& rows) {
  const std::size_t last = rows.size() - 1;
  tree_.enclose(order_, key_at(rows, 0));
  tree_.enclose(order_, key_at(rows, last));
  VARVE_TRY(attach(std::move(child),
                   previous_.empty() ? Datom() : separator(order_, previous_[0], rows[0]), 0));
  previous_.clear();
  previous_.push_back(rows[last]);
  return {};
}

// Makes `child` the next of the open branch at `level`.
Status TreeBuilder::attach(Child child, const Datom& separator, std::size_t level) {
  if (level == branches_.size()) branches_.emplace_back();
  Node& parent = branches_[level];
  parent.rows.push_back(separator);
  parent.children.push_back(std::move(child));
  const bool full = parent.rows.size() >= std::min(kBranchRows, leaf_rows_) ||
                    parent.rows.v.text_bytes() >= kLeafTextBytes;
  return full && parent.rows.size() > 1 ? close_branch(level) : Status();
}

}  // namespace varve::index
