#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/value.h"

namespace varve {

// Values side by side, one word each. A text's word locates it in the column's heap, so within a
// column equal words of one type mean equal values. Stored columns keep a repeated text once.
// Views into a column last until it is changed.
class Column {
 public:
  Column() = default;
  // Adopts decoded parts. `types` is empty if every row is of `type`.
  Column(ValueType type, std::vector<ValueType> types, std::vector<std::int64_t> words,
         std::string heap);

  static constexpr std::int64_t text_word(std::size_t offset, std::size_t size) {
    return static_cast<std::int64_t>(offset << 32 | size);
  }

  [[nodiscard]] std::size_t size() const { return words_.size(); }
  // True if all rows are known to be of one type, as those of one attribute are.
  [[nodiscard]] bool uniform() const { return types_.empty(); }
  [[nodiscard]] ValueType type(std::size_t row) const { return uniform() ? type_ : types_[row]; }
  [[nodiscard]] std::span<const std::int64_t> words() const { return words_; }
  [[nodiscard]] std::string_view text(std::int64_t word) const {
    return {heap_.data() + (static_cast<std::uint64_t>(word) >> 32),
            static_cast<std::uint32_t>(word)};
  }
  ValueView operator[](std::size_t row) const {
    const ValueType of = type(row);
    return is_text(of) ? ValueView(of, text(words_[row])) : ValueView(of, words_[row]);
  }
  [[nodiscard]] std::size_t text_bytes() const { return heap_.size(); }
  [[nodiscard]] std::size_t memory() const;

  // `value` must not point into this column, whose heap must stay below 4 GiB.
  void push_back(ValueView value) {
    if (!uniform()) {
      types_.push_back(value.type());
    } else if (value.type() != type_) {
      note_type(size(), value.type());
    }
    words_.push_back(store(value));
  }
  void insert(std::size_t row, ValueView value);
  void append(const Column& other, std::size_t begin, std::size_t end);
  void append(const Column& other, std::span<const std::uint32_t> rows);
  void erase(std::size_t row);
  void clear();
  void reserve(std::size_t rows) { words_.reserve(rows); }

 private:
  template <typename Rows>
  void append_rows(const Column& other, const Rows& rows);
  void note_type(std::size_t row, ValueType type);
  std::int64_t store(ValueView value) {
    return is_text(value.type()) ? store_text(value.text()) : value.word();
  }
  std::int64_t store_text(std::string_view text);

  ValueType type_ = ValueType::kNil;
  std::vector<ValueType> types_;
  std::vector<std::int64_t> words_;
  std::string heap_;
};

// Sorts row numbers by their values, keeping the order of equal ones.
void sort_rows_by_value(const Column& column, std::span<std::uint32_t> rows);

}  // namespace varve
