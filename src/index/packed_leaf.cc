#include "index/packed_leaf.h"

#include <algorithm>
#include <bit>

namespace varve::index {
namespace {

static_assert(std::endian::native == std::endian::little);

std::int64_t packed_word(ValueView v) {
  return is_text(v.type()) ? static_cast<std::int64_t>(v.text().size()) : v.word();
}

// Those at its high end that only repeat its sign.
std::size_t spare_bytes(std::int64_t word) {
  return (std::countl_zero(static_cast<std::uint64_t>(word < 0 ? ~word : word)) - 1) / 8;
}

}  // namespace

PackedLeaf::PackedLeaf(Order order, const Node& node) {
  const Datoms& rows = node.rows;
  if (!node.is_leaf()) return;
  if (order == Order::kEavt) {
    pack_entities(rows);
  } else if (order == Order::kAvet && rows.v.uniform() && !is_text(rows.v.type(0))) {
    lead_type_ = rows.v.type(0);
    entries_.resize(rows.size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
      entries_[row] = {rows.v.words()[row], raw(rows.e[row])};
    }
  }
}

void PackedLeaf::pack_entities(const Datoms& rows) {
  const auto starts_entity = [&](std::size_t row) {
    return row == 0 || rows.e[row] != rows.e[row - 1];
  };
  std::size_t entities = 0;
  std::size_t size = kPadding;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const ValueView v = rows.v[row];
    entities += starts_entity(row) ? 1 : 0;
    size += sizeof(AttrId) + 1 + sizeof(std::int64_t) - spare_bytes(packed_word(v));
    size += v.text_size();
  }
  entries_.reserve(entities);
  bytes_.resize(size);
  char* at = bytes_.data();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (starts_entity(row)) {
      entries_.push_back({static_cast<std::int64_t>(raw(rows.e[row])),
                          static_cast<std::uint64_t>(at - bytes_.data())});
    }
    const ValueView v = rows.v[row];
    const std::int64_t word = packed_word(v);
    std::memcpy(at, &rows.a[row], sizeof(AttrId));
    at += sizeof(AttrId);
    *at++ = static_cast<char>(std::size_t{raw(v.type())} << 3 | spare_bytes(word));
    std::memcpy(at, &word, sizeof word);
    at += sizeof word - spare_bytes(word);
    if (is_text(v.type())) at = std::ranges::copy(v.text(), at).out;
  }
}

}  // namespace varve::index
