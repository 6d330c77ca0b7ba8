#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "index/node.h"

namespace varve::index {

// A leaf's keys, laid out for point reads: what one read needs lies together, not in a column
// each, and without times it all takes half the memory. It is only ever in the cache.
class PackedLeaf {
 public:
  // In AVET, a value's word and an entity. In EAVT, an entity and where its datoms begin.
  struct Entry {
    std::int64_t lead = 0;
    std::uint64_t rest = 0;
  };

  // It is left empty unless `node` is a leaf of EAVT, or of AVET with words of one type.
  PackedLeaf(Order order, const Node& node);

  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  [[nodiscard]] ValueType lead_type() const { return lead_type_; }  // in AVET
  [[nodiscard]] std::size_t memory() const {
    return entries_.capacity() * sizeof(Entry) + bytes_.capacity();
  }

  // Has the processor fetch an entry's datoms from where they probably are.
  [[gnu::always_inline]] void prefetch(std::size_t entry) const {
    if (bytes_.empty()) return;
    const char* place = bytes_.data() + entry * (bytes_.size() - kPadding) / entries_.size();
    __builtin_prefetch(place);
    __builtin_prefetch(place + kPadding);
  }

  // In EAVT, calls `visit(AttrId, ValueView)` for each of an entry's datoms.
  template <typename Visit>
  void unpack(std::size_t entry, const Visit& visit) const {
    const bool is_last = entry + 1 == entries_.size();
    const char* const end =
        bytes_.data() + (is_last ? bytes_.size() - kPadding : entries_[entry + 1].rest);
    for (const char* at = bytes_.data() + entries_[entry].rest; at != end;) {
      const auto a = read<AttrId>(at);
      const auto tag = read<std::uint8_t>(at + sizeof a);
      at += sizeof a + sizeof tag;
      const int unused_bits = 8 * (tag & 7);
      const std::int64_t word = read<std::int64_t>(at) << unused_bits >> unused_bits;
      at += sizeof word - (tag & 7);
      const auto type = static_cast<ValueType>(tag >> 3);
      if (is_text(type)) {
        visit(a, ValueView(type, std::string_view(at, word)));
        at += word;
      } else {
        visit(a, ValueView(type, word));
      }
    }
  }

 private:
  static constexpr std::size_t kPadding = 48;  // lets any word be read whole

  template <typename Plain>
  static Plain read(const char* at) {
    Plain plain;
    std::memcpy(&plain, at, sizeof plain);
    return plain;
  }
  void pack_entities(const Datoms& rows);

  std::vector<Entry> entries_;
  // For each datom its attribute; a byte with its type and how many of a word's high bytes are left
  // out; the word, or the size of the text; and any text.
  std::vector<char> bytes_;
  ValueType lead_type_ = ValueType::kNil;
};

}  // namespace varve::index
