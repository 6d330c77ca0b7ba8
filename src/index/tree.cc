#include "index/tree.h"

#include "index/order.h"

namespace varve::index {
namespace {

// The first edit after a snapshot copies a path, so nodes in memory are small.
constexpr std::size_t kEditedLeafRows = 128;
constexpr std::size_t kEditedBranchRows = 32;
constexpr std::size_t kEditedTextBytes = 32 * kKiB;

struct Insertion {
  Order order;
  const Datom& datom;
  Key key;
  std::optional<T> until;
};

Child in_memory(Node node) {
  Child child = node.summary();
  child.node = Cow(std::move(node));
  return child;
}

Node part_of(const Node& node, std::size_t begin, std::size_t end, std::size_t room = 0) {
  Node part;
  part.rows.reserve(room);
  part.append(node, begin, end);
  return part;
}

// Erased rows leave their text behind, so a leaf that looks too heavy may only need copying.
bool is_overfull_leaf(Node& node) {
  if (node.rows.size() > kEditedLeafRows) return true;
  if (node.rows.size() == 1 || node.rows.v.text_bytes() <= kEditedTextBytes) return false;
  node = part_of(node, 0, node.rows.size());
  return node.rows.v.text_bytes() > kEditedTextBytes / 2;
}

// Splits child `at` of `parent`. One that grew at its end is likely to go on so, and is left full.
void split_child(Node& parent, std::size_t at, Order order, bool grew_at_end) {
  const Cow<Node> full = std::move(parent.children[at].node);
  const Datoms& rows = full->rows;
  const std::size_t cut = grew_at_end ? rows.size() - 1 : rows.size() / 2;
  parent.rows.insert(at + 1,
                     full->is_leaf() ? separator(order, rows[cut - 1], rows[cut]) : rows[cut]);
  parent.children[at] = in_memory(part_of(*full, 0, cut));
  parent.children.insert(parent.children.begin() + static_cast<std::ptrdiff_t>(at + 1),
                         in_memory(part_of(*full, cut, rows.size(), rows.size())));
}

// The first row from `begin` that sorts after the new one. That is mostly none, so it looks there
// first.
[[gnu::flatten]] std::size_t place_after(const Datoms& rows, std::size_t begin,
                                         const Insertion& insertion) {
  const std::size_t size = rows.size();
  const auto fits = at_most(insertion.order, rows, insertion.key);
  return size == begin || fits(size - 1) ? size : bisect(begin, size - 1, fits);
}

// Returns whether it became the last row.
bool insert_in_leaf(Node& leaf, const Insertion& insertion) {
  const std::size_t at = place_after(leaf.rows, 0, insertion);
  const bool at_end = at == leaf.rows.size();
  at_end ? leaf.rows.push_back(insertion.datom) : leaf.rows.insert(at, insertion.datom);
  if (insertion.until) {
    leaf.until.insert(leaf.until.begin() + static_cast<std::ptrdiff_t>(at), *insertion.until);
  }
  return at_end;
}

struct Growth {
  bool at_end = false;    // the row became the subtree's last
  bool overfull = false;  // the subtree's own node must be split
};

Growth insert_below(Child& child, const Insertion& insertion) {
  ++child.count;
  child.oldest = std::min(child.oldest, insertion.datom.t);
  child.newest = std::max(child.newest, insertion.until.value_or(insertion.datom.t));
  Node& node = child.node.edit();
  if (node.is_leaf()) return {insert_in_leaf(node, insertion), is_overfull_leaf(node)};

  const std::size_t at = place_after(node.rows, 1, insertion) - 1;
  const Growth below = insert_below(node.children[at], insertion);
  const bool at_end = below.at_end && at + 1 == node.children.size();
  if (below.overfull) split_child(node, at, insertion.order, at_end);
  return {at_end, node.children.size() > kEditedBranchRows};
}

// The row of a leaf that has `key`, or the leaf's size.
std::size_t find_in_leaf(const Node& leaf, Order order, const Key& key) {
  const std::size_t size = leaf.rows.size();
  const std::size_t at = bisect(0, size, below(order, leaf.rows, key));
  return at < size && compare(order, leaf.rows, at, key) == 0 ? at : size;
}

// Nodes may shrink to any size: a memtable does not live long enough to need rebalancing.
void erase_below(Child& child, Order order, const Key& key) {
  --child.count;
  Node& node = child.node.edit();
  if (node.is_leaf()) return node.rows.erase(find_in_leaf(node, order, key));
  const std::size_t at = node.last_child(order, key);
  if (node.children[at].count > 1) return erase_below(node.children[at], order, key);
  node.rows.erase(at);
  node.children.erase(node.children.begin() + static_cast<std::ptrdiff_t>(at));
}

}  // namespace

Tree Tree::of_sorted(Order order, const Datoms& datoms, std::span<const std::uint32_t> rows) {
  Tree tree;
  Node top;
  for (std::size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    const std::size_t left = rows.size() - begin;
    const std::size_t limit = begin + left / ((left + kLeafRows - 1) / kLeafRows);
    for (std::size_t text = 0; end < limit && text < kLeafTextBytes; ++end) {
      const ValueView v = datoms.v[rows[end]];
      text += v.text_size();
    }
    Node leaf;
    leaf.rows.append(datoms, rows.subspan(begin, end - begin));
    top.rows.push_back(begin == 0 ? Datom()
                                  : separator(order, datoms[rows[begin - 1]], leaf.rows[0]));
    top.children.push_back(in_memory(std::move(leaf)));
  }
  if (rows.empty()) return tree;
  tree.enclose(order, key_at(datoms, rows.front()));
  tree.enclose(order, key_at(datoms, rows.back()));
  tree.root = in_memory(std::move(top));
  return tree;
}

void Tree::enclose(Order order, const Key& key) {
  const std::uint64_t lead = lead_of(order, key);
  least = std::min(least, lead);
  greatest = std::max(greatest, lead);
}

void Tree::insert(Order order, const Datom& datom, std::optional<T> until) {
  const Insertion insertion = {order, datom, {datom.e, datom.a, datom.v}, until};
  enclose(order, insertion.key);
  const auto [at_end, overfull] = insert_below(root, insertion);
  if (!overfull) return;
  Node top;
  top.rows.push_back({});
  top.children.push_back(std::move(root));
  split_child(top, 0, order, at_end);
  root = in_memory(std::move(top));
}

std::optional<T> Tree::erase(Order order, const Key& key) {
  if (empty()) return std::nullopt;
  // Look first, so that a miss copies no path.
  const Node* node = &*root.node;
  while (!node->is_leaf()) node = &*node->children[node->last_child(order, key)].node;
  const std::size_t at = find_in_leaf(*node, order, key);
  if (at == node->rows.size()) return std::nullopt;
  const T t = t_of(node->rows.stamp[at]);
  if (size() == 1) {
    *this = {};
  } else {
    erase_below(root, order, key);
  }
  return t;
}

}  // namespace varve::index
