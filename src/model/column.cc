#include "model/column.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>
#include <utility>

#include "base/byte_writer.h"
#include "base/error.h"

namespace varve {
namespace {

// Copies the texts that `words` locate in `from` to the end of `to`, and locates them there.
// `whole` says that they are all of a column's words.
template <typename IsText>
void bring_texts(std::string_view from, bool whole, std::string& to, std::span<std::int64_t> words,
                 IsText holds_text) {
  const auto size_of = [](std::int64_t word) { return static_cast<std::uint32_t>(word); };
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < words.size(); ++i) bytes += holds_text(i) ? size_of(words[i]) : 0;
  std::size_t end = to.size();
  VARVE_CHECK(end + bytes <= UINT32_MAX);
  if (whole && bytes == from.size()) {
    to.append(from);
    const auto shift = static_cast<std::uint64_t>(Column::text_word(end, 0));
    for (std::size_t i = 0; shift != 0 && i < words.size(); ++i) {
      words[i] = static_cast<std::int64_t>(static_cast<std::uint64_t>(words[i]) +
                                           (holds_text(i) ? shift : 0));
    }
    return;
  }
  ByteWriter::append(to, bytes, [&](ByteWriter& writer) {
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (!holds_text(i)) continue;
      const std::size_t size = size_of(words[i]);
      writer.bytes({from.data() + (static_cast<std::uint64_t>(words[i]) >> 32), size});
      words[i] = Column::text_word(std::exchange(end, end + size), size);
    }
  });
}

}  // namespace

Column::Column(ValueType type, std::vector<ValueType> types, std::vector<std::int64_t> words,
               std::string heap)
    : type_(type), types_(std::move(types)), words_(std::move(words)), heap_(std::move(heap)) {}

std::size_t Column::memory() const {
  return types_.capacity() + words_.capacity() * sizeof(std::int64_t) + heap_.capacity();
}

void Column::note_type(std::size_t row, ValueType type) {
  if (words_.empty()) type_ = type;
  if (uniform()) {
    if (type == type_) return;
    types_.reserve(words_.capacity());
    types_.assign(words_.size(), type_);
  }
  types_.insert(types_.begin() + static_cast<std::ptrdiff_t>(row), type);
}

std::int64_t Column::store_text(std::string_view text) {
  VARVE_CHECK(heap_.size() + text.size() <= UINT32_MAX);
  const std::int64_t word = text_word(heap_.size(), text.size());
  heap_.append(text);
  return word;
}

void Column::insert(std::size_t row, ValueView value) {
  note_type(row, value.type());
  words_.insert(words_.begin() + static_cast<std::ptrdiff_t>(row), store(value));
}

template <typename Rows>
void Column::append_rows(const Column& other, const Rows& rows) {
  if (rows.empty()) return;
  const std::size_t first = size();
  if (first == 0) type_ = other.type(rows[0]);
  constexpr bool kConsecutive = !std::ranges::contiguous_range<Rows>;
  const auto append_from = [&rows](auto& to, const auto& from) {
    if constexpr (kConsecutive) {
      to.insert(to.end(), from.data() + rows.front(), from.data() + rows.back() + 1);
    } else {
      to.resize(to.size() + rows.size());
      auto* next = to.data() + to.size() - rows.size();
      const auto* const items = from.data();
      for (const std::uint32_t row : rows) *next++ = items[row];
    }
  };
  const auto is_usual = [&](std::size_t row) { return other.type(row) == type_; };
  if (!uniform() || !(other.uniform() ? is_usual(0) : std::ranges::all_of(rows, is_usual))) {
    types_.resize(first, type_);
    if (other.uniform()) {
      types_.resize(first + rows.size(), other.type_);
    } else {
      append_from(types_, other.types_);
    }
  }
  append_from(words_, other.words_);

  const std::span<std::int64_t> added = std::span(words_).subspan(first);
  const bool whole = kConsecutive && rows.size() == other.size();
  if (!uniform()) {
    const ValueType* const types = types_.data() + first;
    bring_texts(other.heap_, whole, heap_, added, [types](auto i) { return is_text(types[i]); });
  } else if (is_text(type_)) {
    bring_texts(other.heap_, whole, heap_, added, [](std::size_t) { return true; });
  }
}

void Column::append(const Column& other, std::size_t begin, std::size_t end) {
  append_rows(other,
              std::views::iota(static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end)));
}

void Column::append(const Column& other, std::span<const std::uint32_t> rows) {
  append_rows(other, rows);
}

void Column::erase(std::size_t row) {
  if (!uniform()) types_.erase(types_.begin() + static_cast<std::ptrdiff_t>(row));
  words_.erase(words_.begin() + static_cast<std::ptrdiff_t>(row));
}

void Column::clear() {
  types_.clear();
  words_.clear();
  heap_.clear();
}

void sort_rows_by_value(const Column& column, std::span<std::uint32_t> rows) {
  const auto value = [&](std::uint32_t row) { return column[row]; };
  if (std::ranges::is_sorted(rows, std::less(), value)) return;
  const ValueType type = column.type(rows[0]);
  if (is_text(type) ||
      std::ranges::any_of(rows, [&](auto row) { return column.type(row) != type; })) {
    std::ranges::stable_sort(rows, std::less(), value);
    return;
  }
  // A radix sort, on as many bits as the words differ in.
  constexpr int kDigitBits = 11;
  const auto word = [&](std::uint32_t row) { return column.words()[row]; };
  const auto [low, high] = std::ranges::minmax(rows, {}, word);
  const auto distance = [&, least = static_cast<std::uint64_t>(word(low))](std::uint32_t row) {
    return static_cast<std::uint64_t>(word(row)) - least;
  };
  std::vector<std::uint32_t> sorted(rows.size());
  for (int shift = 0; shift < 64 && distance(high) >> shift != 0; shift += kDigitBits) {
    const auto digit = [&](std::uint32_t row) {
      return distance(row) >> shift & ((1 << kDigitBits) - 1);
    };
    std::array<std::uint32_t, 1 << kDigitBits> starts = {};
    for (const std::uint32_t row : rows) ++starts[digit(row)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const std::uint32_t row : rows) sorted[starts[digit(row)]++] = row;
    std::ranges::copy(sorted, rows.begin());
  }
}

}  // namespace varve
