#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "model/value.h"

namespace varve::query {

// A row's place in a batch or table.
using Row = std::uint32_t;
using RowList = std::span<const Row>;

// Holds texts at addresses that never change.
class Arena {
 public:
  // The address of a copy of `text`, after four bytes that give its size.
  const char* add(std::string_view text);
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  std::vector<std::vector<char>> chunks_;
  std::size_t used_ = 0;  // of the last chunk
  std::size_t bytes_ = 0;
};

// One variable's values, a word each. A text's word is its address in an arena, which vectors made
// from this one share: so unlike a Column, it is reordered and filtered without copying text.
// Entity ids are longs here, never refs.
// Threads: share a const one freely, unless it is fixed().
class Vector {
 public:
  static Vector repeated(ValueView value, std::size_t rows);

  [[nodiscard]] std::size_t size() const { return words_.size(); }
  // True if all rows are known to be of one type.
  [[nodiscard]] bool uniform() const { return types_.empty(); }
  [[nodiscard]] bool all_of(ValueType type) const { return uniform() && type_ == type; }
  // Whether equal words mean equal values, and their order is the values' order.
  [[nodiscard]] bool plain() const { return uniform() && !is_text(type_); }
  // Whether all are bigdecs of one scale(), and their words are their digits. Their texts are made
  // when first asked for. Tables and results never hold such a vector.
  [[nodiscard]] bool fixed() const { return scale_ >= 0; }
  [[nodiscard]] int scale() const { return scale_; }
  [[nodiscard]] ValueType type(std::size_t row) const { return uniform() ? type_ : types_[row]; }
  [[nodiscard]] std::span<const std::int64_t> words() const { return words_; }
  ValueView operator[](std::size_t row) const {
    const ValueType of = type(row);
    if (!is_text(of)) return {of, words_[row]};
    return {of, text_at((fixed() ? *spelled() : *this).words_[row])};
  }
  [[nodiscard]] std::size_t text_bytes() const { return arena_ ? arena_->bytes() : 0; }

  // The same values as texts. Only if fixed().
  [[nodiscard]] const std::shared_ptr<const Vector>& spelled() const;
  [[nodiscard]] Vector gather(RowList rows) const;
  [[nodiscard]] Vector slice(std::size_t begin, std::size_t end) const;

  void push_back(ValueView value) {
    if (!all_of(value.type()) || fixed()) note_type(value.type(), 1);
    words_.push_back(is_text(value.type()) ? keep(value.text()) : value.word());
  }
  // Adds `count` rows of one type, and returns their words for the caller to fill.
  std::span<std::int64_t> extend(ValueType type, std::size_t count);
  // Likewise, on one that is empty or is fixed() at that scale.
  std::span<std::int64_t> extend_fixed(int scale, std::size_t count);
  // The word for a copy of `text`.
  std::int64_t keep(std::string_view text);

 private:
  static std::string_view text_at(std::int64_t word) {
    const char* address = std::bit_cast<const char*>(word);
    std::uint32_t size = 0;
    std::memcpy(&size, address, sizeof size);
    return {address + sizeof size, size};
  }
  void note_type(ValueType type, std::size_t count);

  ValueType type_ = ValueType::kNil;
  std::int16_t scale_ = -1;
  std::vector<ValueType> types_;
  std::vector<std::int64_t> words_;
  std::shared_ptr<Arena> arena_;
  mutable std::shared_ptr<const Vector> spelled_;
};

using VectorPtr = std::shared_ptr<const Vector>;

inline VectorPtr share(Vector vector) { return std::make_shared<const Vector>(std::move(vector)); }

// The bigdec that is `digits` with `scale` of them after the point.
Value fixed_value(__int128 digits, int scale);

// What a value adds to a table's memory, allowing for the slack of growing arrays.
inline std::size_t weight_of(ValueView value) {
  return 2 * sizeof(std::int64_t) + value.text_size();
}

// A step passes on what it has once that reaches either size.
inline constexpr std::size_t kBatchRows = 4096;
inline constexpr std::size_t kBatchBytes = std::size_t{4} << 20;

// The ids from `first` to `last`.
struct EntitySpan {
  EntityId first{};
  EntityId last{};
};

// Some rows, as a column for each variable; null for those unbound or no longer needed.
struct Batch {
  std::size_t rows = 0;
  std::vector<VectorPtr> columns;
  std::optional<EntitySpan> span;  // for a first step: the part of its scan to do
};

}  // namespace varve::query
