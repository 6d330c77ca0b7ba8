#include "index/tree_reader.h"

#include "index/order.h"

namespace varve::index {
namespace {

Result<NodeHandle> load(const Child& child, const blob::Blobs& blobs,
                        blob::Caching caching = blob::Caching::kKeep) {
  if (child.node) return NodeHandle{&*child.node};
  if (child.block.blob >= blobs.size()) return blobs.back()->malformed(child.block);
  VARVE_ASSIGN(auto node, blobs[child.block.blob]->load<Node>(child.block, caching));
  return NodeHandle{node.get(), std::move(node)};
}

// A null end means that the subtree lies wholly on the near side of it.
Result<std::uint64_t> count_below(const Child& child, const blob::Blobs& blobs, Order order,
                                  const Key* from, const Key* to) {
  if (from == nullptr && to == nullptr) return child.count;
  VARVE_ASSIGN(const NodeHandle handle, load(child, blobs));
  const Node& node = *handle.node;
  const std::size_t size = node.rows.size();
  if (node.is_leaf()) {
    const std::size_t begin = from != nullptr ? bisect(0, size, below(order, node.rows, *from)) : 0;
    return (to != nullptr ? bisect(begin, size, at_most(order, node.rows, *to)) : size) - begin;
  }
  const std::size_t first = from != nullptr ? node.first_child(order, *from) : 0;
  const std::size_t last = to != nullptr ? node.last_child(order, *to) : size - 1;
  std::uint64_t total = 0;
  for (std::size_t at = first; at <= last; ++at) {
    if (at != first && at != last) {
      total += node.children[at].count;
      continue;
    }
    VARVE_ASSIGN(const std::uint64_t count,
                 count_below(node.children[at], blobs, order, at == first ? from : nullptr,
                             at == last ? to : nullptr));
    total += count;
  }
  return total;
}

}  // namespace

Bounds Bounds::of(const Range& range) {
  return {range, lead_of(range.order, range.from), lead_of(range.order, range.to)};
}

Result<LeafRows> TreeReader::seek(const Bounds& bounds) {
  range_ = &bounds.range;
  finished_ = true;
  if (bounds.misses(*tree_)) return LeafRows();
  if (path_.empty()) {
    VARVE_TRY(enter(0, tree_->root, 0));
  } else if (const Node& leaf = *path_.back().handle.node; leaf.is_leaf()) {
    const auto before = below(range_->order, leaf.rows, range_->from);
    const std::size_t last = leaf.rows.size() - 1;
    if (!before(last) && before(0)) {
      const bool onwards = !leads_with_entity(range_->order) && begin_ < last && before(begin_);
      return take(leaf, onwards ? gallop(begin_ + 1, last, before) : start_in(leaf));
    }
  }
  return walk(0, start_in(*path_[0].handle.node));
}

PlacedLeaf TreeReader::leaf() const {
  const Level& last = path_.back();
  const Child& child =
      path_.size() == 1 ? tree_->root : path_[path_.size() - 2].handle.node->children[last.place];
  return {last.handle.node, &child, child.node ? nullptr : (*blobs_)[child.block.blob].get()};
}

// Goes on from child (or row) `child` of the node at `level`, to the first rows in range.
Result<LeafRows> TreeReader::walk(std::size_t level, std::size_t child) {
  finished_ = true;
  while (true) {
    const Node& node = *path_[level].handle.node;
    if (child >= node.rows.size()) {
      if (level == 0) return LeafRows();
      child = path_[level--].place + 1;
    } else if (node.is_leaf()) {
      return take(node, child);
    } else if (child > 0 && compare(range_->order, node.rows, child, range_->to) > 0) {
      return LeafRows();
    } else if (const Child& below = node.children[child];
               below.newest < first_ || below.oldest > last_) {
      ++child;
    } else {
      VARVE_TRY(enter(++level, below, child));
      child = start_in(*path_[level].handle.node);
    }
  }
}

Status TreeReader::enter(std::size_t level, const Child& child, std::size_t place) {
  if (level < path_.size() && path_[level].place == place) return {};
  path_.resize(level);
  VARVE_ASSIGN(NodeHandle handle, load(child, *blobs_, caching_));
  path_.push_back({std::move(handle), place});
  return {};
}

std::size_t TreeReader::start_in(const Node& node) const {
  if (!node.is_leaf()) return node.first_child(range_->order, range_->from);
  return locate(range_->order, node.rows, range_->from);
}

LeafRows TreeReader::take(const Node& leaf, std::size_t begin) {
  const std::size_t size = leaf.rows.size();
  const auto within = at_most(range_->order, leaf.rows, range_->to);
  begin_ = begin;
  finished_ = !within(size - 1);
  return {&leaf, begin, finished_ ? gallop(begin, size - 1, within) : size};
}

Result<std::uint64_t> count_rows(const Tree& tree, const blob::Blobs& blobs, const Bounds& bounds) {
  if (bounds.misses(tree)) return 0;
  const Range& range = bounds.range;
  return count_below(tree.root, blobs, range.order,
                     bounds.least < tree.least ? nullptr : &range.from,
                     bounds.greatest > tree.greatest ? nullptr : &range.to);
}

Status copy_rows(const Tree& tree, const blob::Blobs& blobs, std::uint64_t rank, std::size_t limit,
                 Datoms& out) {
  VARVE_ASSIGN(NodeHandle handle, load(tree.root, blobs));
  while (!handle.node->is_leaf()) {
    const Child* child = handle.node->children.data();
    for (; child != &handle.node->children.back() && rank >= child->count; ++child) {
      rank -= child->count;
    }
    VARVE_ASSIGN(handle, load(*child, blobs));
  }
  const Datoms& rows = handle.node->rows;
  if (rank < rows.size()) out.append(rows, rank, std::min(rank + limit, rows.size()));
  return {};
}

}  // namespace varve::index
