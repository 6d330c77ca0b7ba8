#pragma once

#include <array>
#include <optional>

#include "model/column.h"
#include "query/data/vector.h"

// From the values of stored datoms to a query's.
namespace varve::query {

// Remembers a result for each of a column's texts, or some. Stored columns keep a repeated text
// once, so this spares most of the comparing, reading and copying of text.
class TextMemo {
 public:
  TextMemo() { words_.fill(-1); }

  template <typename Compute>
  std::int64_t get(std::int64_t word, const Compute& compute) {
    const std::size_t offset = static_cast<std::uint64_t>(word) >> 32;
    const std::size_t slot = (offset + offset / kSlots) % kSlots;
    if (words_[slot] != word) [[unlikely]] {
      words_[slot] = word;
      results_[slot] = compute();
    }
    return results_[slot];
  }

 private:
  static constexpr std::size_t kSlots = 128;

  std::array<std::int64_t, kSlots> words_{};
  std::array<std::int64_t, kSlots> results_{};
};

// The type of all the column's values, unless they differ or need converting.
inline std::optional<ValueType> simple_type(const Column& values) {
  const ValueType type = values.type(0);
  if (!values.uniform() || type == ValueType::kTuple) return std::nullopt;
  return type == ValueType::kRef ? ValueType::kLong : type;
}

void append_values(const Column& values, RowList rows, Vector& out);

}  // namespace varve::query
