#include "index/node.h"

#include "index/order.h"
#include "model/packing.h"

namespace varve::index {
namespace {

// The numbers are stored.
enum class Kind : std::uint8_t { kLeaf = 1, kEndedLeaf = 2, kBranch = 3 };

}  // namespace

std::size_t Node::first_child(Order order, const Key& key) const {
  // A separator with a stamp stands among rows of one key, the first of which lie before it.
  const auto starts_by_key = [&](std::size_t row) {
    const auto place = compare(order, rows, row, key);
    return place < 0 || (place == 0 && rows.stamp[row] == 0);
  };
  return bisect(1, rows.size(), starts_by_key) - 1;
}

std::size_t Node::last_child(Order order, const Key& key) const {
  const std::size_t last = rows.size() - 1;
  const auto fits = at_most(order, rows, key);
  return last == 0 || fits(last) ? last : bisect(1, last, fits) - 1;
}

Child Node::summary() const {
  Child whole;
  if (is_leaf()) {
    const auto [least, greatest] = std::ranges::minmax(rows.stamp);
    whole.count = rows.size();
    whole.oldest = t_of(least);
    whole.newest = until.empty() ? t_of(greatest) : std::ranges::max(until);
  }
  for (const Child& child : children) {
    whole.count += child.count;
    whole.oldest = std::min(whole.oldest, child.oldest);
    whole.newest = std::max(whole.newest, child.newest);
  }
  return whole;
}

void Node::append(const Node& other, std::size_t begin, std::size_t end) {
  rows.append(other.rows, begin, end);
  if (!other.until.empty()) {
    until.insert(until.end(), other.until.data() + begin, other.until.data() + end);
  }
  if (!other.is_leaf()) {
    children.insert(children.end(), other.children.data() + begin, other.children.data() + end);
  }
}

void Node::clear() {
  rows.clear();
  until.clear();
  children.clear();
}

std::string Node::encode() const {
  std::string out;
  put_byte(out, raw(!is_leaf() ? Kind::kBranch : until.empty() ? Kind::kLeaf : Kind::kEndedLeaf));
  pack_datoms(out, rows);
  std::vector<std::uint64_t> lifetimes = until;
  for (std::size_t row = 0; row < until.size(); ++row) lifetimes[row] -= t_of(rows.stamp[row]);
  pack_integers(out, lifetimes);
  for (const Child& child : children) put_stored_child(out, child);
  return out;
}

std::optional<Node> Node::decode(std::string_view bytes) {
  ByteReader in(bytes);
  const auto kind = static_cast<Kind>(in.byte());
  Node node{.rows = unpack_datoms(in)};
  const std::size_t size = node.rows.size();
  if (kind == Kind::kEndedLeaf) {
    node.until.resize(size);
    unpack_integers(in, node.until);
    for (std::size_t row = 0; row < size; ++row) node.until[row] += t_of(node.rows.stamp[row]);
  } else if (kind == Kind::kBranch && size <= in.rest().size()) {
    node.children.resize(size);
    for (Child& child : node.children) child = read_stored_child(in);
  } else if (kind != Kind::kLeaf) {
    return std::nullopt;
  }
  if (!in.finished() || size == 0) return std::nullopt;
  return node;
}

std::size_t Node::memory() const {
  return rows.memory() + until.capacity() * sizeof(T) + children.capacity() * sizeof(Child);
}

void put_stored_child(std::string& out, const Child& child) {
  blob::put_block_ref(out, child.block);
  put_varint(out, child.count);
  put_varint(out, child.oldest);
  put_varint(out, child.newest - child.oldest);
}

Child read_stored_child(ByteReader& in) {
  Child child{.block = blob::read_block_ref(in), .count = in.varint(), .oldest = in.varint()};
  child.newest = child.oldest + in.varint();
  return child;
}

}  // namespace varve::index
