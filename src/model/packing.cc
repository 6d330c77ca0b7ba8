#include "model/packing.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>

namespace varve {
namespace {

using Integers = std::vector<std::uint64_t>;

// More than the largest transaction has, and little enough to allocate on a block's say-so.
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

// Divides out what all have in common, as instants that are whole days do.
std::uint64_t remove_common_factor(Integers& integers) {
  std::uint64_t factor = 0;
  for (const std::uint64_t n : integers) {
    if (n != 0 && (factor == 0 || n % factor != 0)) factor = std::gcd(factor, n);
    if (factor == 1) return 1;
  }
  if (factor == 0) return 1;
  for (std::uint64_t& n : integers) n /= factor;
  return factor;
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

void pack_texts(std::string& out, const Column& column, const Integers& words) {
  constexpr std::size_t kTrial = 256;
  absl::flat_hash_map<std::string_view, std::uint64_t> known;
  std::vector<std::string_view> texts;
  Integers codes;
  codes.reserve(words.size());
  bool repeats = true;
  for (const std::uint64_t word : words) {
    if (codes.size() == kTrial) repeats = texts.size() < kTrial - kTrial / 16;
    const std::string_view text = column.text(static_cast<std::int64_t>(word));
    codes.push_back(repeats ? known.try_emplace(text, texts.size()).first->second : texts.size());
    if (codes.back() == texts.size()) texts.push_back(text);
  }
  put_varint(out, texts.size());
  if (texts.size() < words.size()) pack_integers(out, codes);
  Integers sizes(texts.size());
  std::ranges::transform(texts, sizes.begin(), &std::string_view::size);
  pack_integers(out, sizes);
  for (const std::string_view text : texts) out.append(text);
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

// Sorts the values into groups, and returns each row's.
Integers group_rows(const Datoms& datoms, std::vector<Group>& groups) {
  absl::flat_hash_map<std::pair<AttrId, ValueType>, std::size_t> places;
  Integers membership(datoms.size());
  std::size_t place = 0;
  for (std::size_t row = 0; row < datoms.size(); ++row) {
    const AttrId a = datoms.a[row];
    const ValueType type = datoms.v.type(row);
    const auto fits = [&](std::size_t at) {
      return at < groups.size() && groups[at].a == a && groups[at].type == type;
    };
    // Mostly a row continues its attribute, or has the one that followed last time.
    if (!fits(place)) ++place;
    if (!fits(place)) {
      place = places.try_emplace({a, type}, groups.size()).first->second;
      if (place == groups.size()) groups.push_back({a, type});
    }
    membership[row] = place;
    groups[place].words.push_back(static_cast<std::uint64_t>(datoms.v.words()[row]));
  }
  return membership;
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
  const auto as_signed = [](std::uint64_t n) { return static_cast<std::int64_t>(n); };
  const std::uint64_t least = std::ranges::min(integers, {}, as_signed);
  const bool delta = steps_are_smaller(integers, least);
  Integers rest(integers.size());
  for (std::size_t i = 0; i < rest.size(); ++i) rest[i] = integers[i] - least;
  const std::uint64_t factor = remove_common_factor(rest);
  const std::uint64_t start = delta ? rest[0] : 0;
  std::uint64_t previous = start;
  std::uint64_t all_bits = 0;
  for (std::uint64_t& n : rest) {
    if (delta) n = zigzag(as_signed(n - std::exchange(previous, n)));
    all_bits |= n;
  }

  const int width = byte_width(all_bits);
  put_byte(out, static_cast<std::uint8_t>(width | (delta ? kDeltaFlag : 0)));
  put_signed(out, as_signed(least + start * factor));
  put_varint(out, factor);
  const std::size_t count = rest.size();
  out.resize(out.size() + width * count);
  const std::uint64_t* __restrict from = rest.data();
  for (int plane = 0; plane < width; ++plane) {
    char* __restrict to = out.data() + out.size() - (width - plane) * count;
    for (std::size_t i = 0; i < count; ++i) to[i] = static_cast<char>(from[i] >> (8 * plane));
  }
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
  put_varint(out, datoms.size());
  pack_integers(out, as_integers(std::span(datoms.e)));
  pack_integers(out, datoms.stamp);
  std::vector<Group> groups;
  const Integers membership = group_rows(datoms, groups);
  put_varint(out, groups.size());
  for (const Group& group : groups) {
    put_varint(out, raw(group.a));
    put_byte(out, raw(group.type));
    put_varint(out, group.words.size());
    is_text(group.type) ? pack_texts(out, datoms.v, group.words) : pack_integers(out, group.words);
  }
  if (groups.size() > 1) pack_integers(out, membership);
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
