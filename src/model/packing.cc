#include "model/packing.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "base/byte_writer.h"

namespace varve {
namespace {

using Integers = std::vector<std::uint64_t>;

// More than the largest transaction has, since a journal record holds 48 MiB and a datom takes at
// least 3 bytes there, and little enough to allocate on a block's say-so.
constexpr std::uint64_t kMaxRows = 17'000'000;
constexpr std::uint64_t kMaxTextBytes = std::uint64_t{1} << 28;
constexpr std::uint8_t kDeltaFlag = 0x10;

template <typename Word>
auto as_integers(std::span<Word> words) {
  static_assert(sizeof(Word) == sizeof(std::uint64_t));
  using Integer = std::conditional_t<std::is_const_v<Word>, const std::uint64_t, std::uint64_t>;
  return std::span(reinterpret_cast<Integer*>(words.data()), words.size());
}

int byte_width(std::uint64_t n) { return (std::bit_width(n) + 7) / 8; }

// Whether steps from one integer to the next are smaller than distances from `least`, judged at
// some thirty places.
bool steps_are_smaller(std::span<const std::uint64_t> integers, std::uint64_t least) {
  int saved_bits = 0;
  for (std::size_t i = 1; i < integers.size(); i += integers.size() / 32 + 1) {
    const auto step = static_cast<std::int64_t>(integers[i] - integers[i - 1]);
    saved_bits += std::bit_width(integers[i] - least);
    saved_bits -= std::bit_width(zigzag(step));
  }
  return saved_bits > 0;
}

// Room for integers that are about to be written.
class Scratch {
 public:
  explicit Scratch(std::size_t size)
      : room_(std::make_unique_for_overwrite<std::uint64_t[]>(size)), size_(size) {}

  [[nodiscard]] std::span<std::uint64_t> integers() const { return {room_.get(), size_}; }

 private:
  std::unique_ptr<std::uint64_t[]> room_;
  std::size_t size_;
};

// Finds and divides the multiples of a number by multiplying with its inverse modulo 2^64.
class Factor {
 public:
  explicit Factor(std::uint64_t value)
      : value_(value), twos_(std::countr_zero(value)), greatest_quotient_(UINT64_MAX / value) {
    const std::uint64_t odd = inverse_ = value >> twos_;
    for (int right_bits = 3; right_bits < 64; right_bits *= 2) inverse_ *= 2 - odd * inverse_;
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }
  [[nodiscard]] bool divides(std::uint64_t n) const { return quotient(n) <= greatest_quotient_; }
  [[nodiscard]] std::uint64_t quotient(std::uint64_t n) const {
    return std::rotr(n * inverse_, twos_);
  }

 private:
  std::uint64_t value_;
  int twos_;
  std::uint64_t greatest_quotient_;
  std::uint64_t inverse_ = 0;
};

// What all distances from `least` have in common, as those of instants that are whole days do.
// Not all of them are zero.
Factor common_factor(std::span<const std::uint64_t> integers, std::uint64_t least) {
  auto next = std::ranges::find_if(integers, [least](std::uint64_t n) { return n != least; });
  Factor factor(*next - least);
  for (; next != integers.end() && factor.value() != 1; ++next) {
    if (!factor.divides(*next - least)) factor = Factor(std::gcd(factor.value(), *next - least));
  }
  return factor;
}

bool are_all_equal(std::span<const std::uint64_t> integers) {
  const std::uint64_t first = integers.front();
  if (first != integers.back()) return false;
  std::uint64_t differences = 0;
  for (const std::uint64_t n : integers) differences |= n ^ first;
  return differences == 0;
}

// Fills `out` with each integer reduced, or the step to that from the one before. Returns all the
// bits that it set.
template <typename Reduce>
std::uint64_t reduce_all(std::span<const std::uint64_t> integers, bool delta, Reduce reduce,
                         std::uint64_t* __restrict out) {
  const std::uint64_t* __restrict in = integers.data();
  std::uint64_t bits = 0;
  if (delta) {
    out[0] = 0;
    for (std::size_t i = 1; i < integers.size(); ++i) {
      bits |= out[i] = zigzag(static_cast<std::int64_t>(reduce(in[i]) - reduce(in[i - 1])));
    }
  } else {
    for (std::size_t i = 0; i < integers.size(); ++i) bits |= out[i] = reduce(in[i]);
  }
  return bits;
}

void put_planes(std::string& out, std::span<const std::uint64_t> integers, int width) {
  const std::size_t count = integers.size();
  const std::size_t size = out.size();
  out.resize_and_overwrite(size + width * count, [&](char* start, std::size_t /*capacity*/) {
    const std::uint64_t* __restrict from = integers.data();
    for (int plane = 0; plane < width; ++plane) {
      char* __restrict to = start + size + plane * count;
      const std::uint64_t shift = 8 * plane;
      for (std::size_t i = 0, end = count; i < end; ++i)
        to[i] = static_cast<char>(from[i] >> shift);
    }
    return size + width * count;
  });
}

void put_integers_head(std::string& out, int mode, std::uint64_t base, std::uint64_t factor) {
  put_byte(out, static_cast<std::uint8_t>(mode));
  put_signed(out, static_cast<std::int64_t>(base));
  put_varint(out, factor);
}

template <int kWidth>
void gather_planes(const unsigned char* __restrict planes, std::uint64_t* __restrict out,
                   std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    std::uint64_t n = 0;
#pragma GCC unroll 8
    for (int plane = 0; plane < kWidth; ++plane) {
      n |= std::uint64_t{planes[plane * count + i]} << (8 * plane);
    }
    out[i] = n;
  }
}

// The rows that share an attribute and a type, whose values are stored together.
struct Group {
  AttrId a{};
  ValueType type = ValueType::kNil;
  Integers words;
  std::size_t taken = 0;
};

// Tells each distinct text's number, in the order that they first come.
class TextCodes {
 public:
  std::uint64_t code_of(std::string_view text) {
    if (text.size() >= sizeof(std::uint64_t)) {
      return number(long_.try_emplace({text.data(), text.size()}, texts.size()), text);
    }
    std::uint64_t key = text.size();
    for (const char c : text) key = key << 8 | static_cast<unsigned char>(c);
    return number(short_.try_emplace(key, texts.size()), text);
  }

  std::vector<std::string_view> texts;

 private:
  std::uint64_t number(auto entry, std::string_view text) {
    if (entry.second) texts.push_back(text);
    return entry.first->second;
  }

  absl::flat_hash_map<std::uint64_t, std::uint32_t> short_;
  absl::flat_hash_map<absl::string_view, std::uint32_t> long_;
};

void pack_texts(std::string& out, const Column& column, std::span<const std::uint64_t> words) {
  constexpr std::size_t kTrial = 256;
  const auto text_at = [&](std::size_t row) {
    return column.text(static_cast<std::int64_t>(words[row]));
  };
  const Scratch scratch(words.size());
  const std::span<std::uint64_t> codes = scratch.integers();
  TextCodes known;
  std::vector<std::string_view>& texts = known.texts;
  texts.reserve(words.size());
  std::size_t row = 0;
  for (; row < words.size() && (row != kTrial || texts.size() < kTrial - kTrial / 16); ++row) {
    codes[row] = known.code_of(text_at(row));
  }
  // Few have repeated, so the rest are taken to be distinct.
  for (; row < words.size(); ++row) {
    codes[row] = texts.size();
    texts.push_back(text_at(row));
  }
  put_varint(out, texts.size());
  if (texts.size() < words.size()) pack_integers(out, codes);

  const std::span<std::uint64_t> sizes = codes.first(texts.size());
  std::ranges::transform(texts, sizes.begin(), &std::string_view::size);
  pack_integers(out, sizes);
  ByteWriter::append(out, std::reduce(sizes.begin(), sizes.end()), [&](ByteWriter& writer) {
    for (const std::string_view text : texts) writer.bytes(text);
  });
}

void pack_group(std::string& out, const Column& column, AttrId a, ValueType type,
                std::span<const std::uint64_t> words) {
  put_varint(out, raw(a));
  put_byte(out, raw(type));
  put_varint(out, words.size());
  is_text(type) ? pack_texts(out, column, words) : pack_integers(out, words);
}

// Adds the texts to `heap`, and makes `words` locate them there.
void unpack_texts(ByteReader& in, std::string& heap, Integers& words) {
  const std::uint64_t distinct = in.varint();
  if (distinct > words.size()) return in.reject();
  const bool coded = distinct < words.size();
  if (coded) unpack_integers(in, words);
  Integers texts(distinct);
  unpack_integers(in, texts);
  std::size_t end = heap.size();
  for (std::uint64_t& text : texts) {
    if (text > in.rest().size()) return in.reject();
    const std::size_t size = std::exchange(text, Column::text_word(end, text));
    end += size;
  }
  heap.append(in.bytes(end - heap.size()));
  if (!coded) return words.swap(texts);
  for (std::uint64_t& word : words) {
    if (word >= distinct) return in.reject();
    word = texts[word];
  }
}

bool is_one_group(const Datoms& datoms) {
  if (datoms.empty() || !datoms.v.uniform()) return false;
  std::uint32_t differences = 0;
  for (const AttrId a : datoms.a) differences |= raw(a) ^ raw(datoms.a.front());
  return differences == 0;
}

// A group's attribute and type, as one number.
using GroupKey = std::uint64_t;
struct GroupSize {
  GroupKey key = 0;
  std::size_t rows = 0;
};

// Fills in each row's group, and returns the groups in the order of their first rows.
std::vector<GroupSize> assign_groups(const Datoms& datoms, std::span<std::uint64_t> membership) {
  absl::flat_hash_map<GroupKey, std::size_t> places;
  std::vector<GroupSize> groups;
  std::size_t place = 0;
  for (std::size_t row = 0; row < membership.size(); ++row) {
    const GroupKey key = GroupKey{raw(datoms.a[row])} << 8 | raw(datoms.v.type(row));
    const auto fits = [&](std::size_t at) { return at < groups.size() && groups[at].key == key; };
    // Mostly a row has the attribute that followed last time, or continues its own.
    if (fits(place + 1)) {
      ++place;
    } else if (!fits(place)) {
      place = places.try_emplace(key, groups.size()).first->second;
      if (place == groups.size()) groups.push_back({key});
    }
    membership[row] = place;
    ++groups[place].rows;
  }
  return groups;
}

void pack_groups(std::string& out, const Datoms& datoms) {
  const Scratch scratch(2 * datoms.size());
  const std::span<std::uint64_t> membership = scratch.integers().first(datoms.size());
  const std::vector<GroupSize> groups = assign_groups(datoms, membership);

  absl::InlinedVector<std::uint64_t*, 32> ends;  // of each group's words so far
  std::uint64_t* room = membership.data() + membership.size();
  for (const GroupSize& group : groups) ends.push_back(std::exchange(room, room + group.rows));
  const std::span<const std::uint64_t> words = as_integers(datoms.v.words());
  const std::span<std::uint64_t*> next(ends);
  for (std::size_t row = 0; row < words.size(); ++row) *next[membership[row]]++ = words[row];

  put_varint(out, groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const auto [key, rows] = groups[i];
    pack_group(out, datoms.v, static_cast<AttrId>(key >> 8), static_cast<ValueType>(key & 0xff),
               {ends[i] - rows, rows});
  }
  if (groups.size() > 1) pack_integers(out, membership);
}

void unpack_group(ByteReader& in, std::size_t rows_left, std::string& heap, Group& group) {
  group.a = static_cast<AttrId>(in.varint());
  group.type = static_cast<ValueType>(in.byte());
  const std::uint64_t size = in.varint();
  if (group.type >= ValueType::kTop || size > rows_left) return in.reject();
  group.words.resize(size);
  is_text(group.type) ? unpack_texts(in, heap, group.words) : unpack_integers(in, group.words);
}

// With each repeat counted, as a copy of the rows would hold them.
std::uint64_t text_bytes(const std::vector<Group>& groups) {
  std::uint64_t bytes = 0;
  for (const Group& group : groups) {
    if (!is_text(group.type)) continue;
    for (const std::uint64_t word : group.words) bytes += static_cast<std::uint32_t>(word);
  }
  return bytes;
}

// Deals the groups' values back to their rows.
void ungroup_rows(ByteReader& in, std::vector<Group>& groups, std::string heap, Datoms& datoms) {
  const std::size_t rows = datoms.size();
  std::vector<std::int64_t> words(rows);
  std::vector<ValueType> types;
  if (groups.size() == 1 && groups[0].words.size() == rows) {
    datoms.a.assign(rows, groups[0].a);
    std::ranges::copy(groups[0].words, as_integers(std::span(words)).begin());
  } else {
    unpack_integers(in, as_integers(std::span(words)));
    datoms.a.resize(rows);
    types.resize(rows);
    for (std::size_t row = 0; row < rows; ++row) {
      const auto place = static_cast<std::uint64_t>(words[row]);
      if (place >= groups.size()) return in.reject();
      Group& group = groups[place];
      if (group.taken == group.words.size()) return in.reject();
      datoms.a[row] = group.a;
      types[row] = group.type;
      words[row] = static_cast<std::int64_t>(group.words[group.taken++]);
    }
  }
  const ValueType type = groups.empty() ? ValueType::kNil : groups[0].type;
  if (std::ranges::all_of(groups, [type](const Group& group) { return group.type == type; })) {
    types = std::vector<ValueType>();
  }
  datoms.v = Column(type, std::move(types), std::move(words), std::move(heap));
}

}  // namespace

void pack_integers(std::string& out, std::span<const std::uint64_t> integers) {
  if (integers.empty()) return;
  if (are_all_equal(integers)) return put_integers_head(out, 0, integers[0], 1);
  std::int64_t lowest = INT64_MAX;
  for (const std::uint64_t n : integers) lowest = std::min(lowest, static_cast<std::int64_t>(n));
  const auto least = static_cast<std::uint64_t>(lowest);
  const bool delta = steps_are_smaller(integers, least);
  const Factor factor = common_factor(integers, least);

  const Scratch rest(integers.size());
  const auto distance = [least](std::uint64_t n) { return n - least; };
  const auto multiple = [least, factor](std::uint64_t n) { return factor.quotient(n - least); };
  const int width = byte_width(factor.value() == 1
                                   ? reduce_all(integers, delta, distance, rest.integers().data())
                                   : reduce_all(integers, delta, multiple, rest.integers().data()));
  put_integers_head(out, width | (delta ? kDeltaFlag : 0), delta ? integers[0] : least,
                    factor.value());
  put_planes(out, rest.integers(), width);
}

void unpack_integers(ByteReader& in, std::span<std::uint64_t> integers) {
  static constexpr std::array kGather = {gather_planes<0>, gather_planes<1>, gather_planes<2>,
                                         gather_planes<3>, gather_planes<4>, gather_planes<5>,
                                         gather_planes<6>, gather_planes<7>, gather_planes<8>};
  if (integers.empty()) return;
  const std::uint8_t mode = in.byte();
  const std::size_t width = mode & ~kDeltaFlag;
  auto base = static_cast<std::uint64_t>(in.signed_varint());
  const std::uint64_t factor = in.varint();
  const std::string_view planes = in.bytes(width * integers.size());
  if (!in.ok() || width >= kGather.size()) return in.reject();
  kGather[width](reinterpret_cast<const unsigned char*>(planes.data()), integers.data(),
                 integers.size());
  if ((mode & kDeltaFlag) != 0) {
    for (std::uint64_t& n : integers) n = base += static_cast<std::uint64_t>(unzigzag(n)) * factor;
  } else if (factor == 1) {
    for (std::uint64_t& n : integers) n += base;
  } else {
    for (std::uint64_t& n : integers) n = base + n * factor;
  }
}

void pack_datoms(std::string& out, const Datoms& datoms) {
  out.reserve(out.size() + 4 * datoms.size() + datoms.v.text_bytes());
  put_varint(out, datoms.size());
  pack_integers(out, as_integers(std::span(datoms.e)));
  pack_integers(out, datoms.stamp);
  if (!is_one_group(datoms)) return pack_groups(out, datoms);
  put_varint(out, 1);
  pack_group(out, datoms.v, datoms.a[0], datoms.v.type(0), as_integers(datoms.v.words()));
}

Datoms unpack_datoms(ByteReader& in) {
  std::uint64_t rows = in.varint();
  if (rows > kMaxRows) in.reject();
  if (!in.ok()) return {};
  Datoms datoms;
  datoms.e.resize(rows);
  datoms.stamp.resize(rows);
  unpack_integers(in, as_integers(std::span(datoms.e)));
  unpack_integers(in, datoms.stamp);
  std::vector<Group> groups(in.count());
  std::string heap;
  for (Group& group : groups) {
    unpack_group(in, rows, heap, group);
    rows -= group.words.size();
  }
  if (in.ok() && text_bytes(groups) > kMaxTextBytes) in.reject();
  heap.shrink_to_fit();
  if (in.ok()) ungroup_rows(in, groups, std::move(heap), datoms);
  return in.ok() ? std::move(datoms) : Datoms();
}

}  // namespace varve
