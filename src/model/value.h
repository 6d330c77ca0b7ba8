#pragma once

#include <bit>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "model/ids.h"

namespace varve {

// Values of different types sort in this order. The numbers are stored.
enum class ValueType : std::uint8_t {
  kNil = 0,  // never a datom's value: a tuple's gap, a query's nil, the least key
  kBoolean = 1,
  kLong = 2,
  kDouble = 3,
  kInstant = 4,
  kUuid = 5,
  kKeyword = 6,
  kString = 7,
  kBytes = 8,
  kRef = 9,
  kBigint = 10,
  kBigdec = 11,
  kTuple = 12,
  kTop = 13,  // never a value: the greatest key
};

// Every value is held either as a word that sorts as a signed integer or as text that sorts
// bytewise, so that storage and joins deal with two representations instead of twelve types.
constexpr bool is_text(ValueType type) {
  constexpr unsigned kTextTypes = 0b01'1101'1110'0000;
  return (kTextTypes >> raw(type) & 1) != 0;
}

// "long", "string", ...: the name after `:db.type/`.
std::string_view type_name(ValueType type);
std::optional<ValueType> type_named(std::string_view name);

// A double as a word: -Inf < -0.0 < 0.0 < Inf < NaN, with every NaN the same.
constexpr std::int64_t double_to_word(double d) {
  const auto bits = d == d ? std::bit_cast<std::int64_t>(d) : 0x7ff8'0000'0000'0000;
  return bits < 0 ? bits ^ INT64_MAX : bits;
}
constexpr double word_to_double(std::int64_t word) {
  return std::bit_cast<double>(word < 0 ? word ^ INT64_MAX : word);
}

// A value whose text, if it has any, belongs to someone else.
class ValueView {
 public:
  constexpr ValueView() = default;  // nil
  constexpr ValueView(ValueType type, std::int64_t word) : type_(type), word_(word) {}
  constexpr ValueView(ValueType type, std::string_view text)
      : type_(type), size_(static_cast<std::uint32_t>(text.size())), data_(text.data()) {}

  static constexpr ValueView boolean(bool b) { return {ValueType::kBoolean, b ? 1 : 0}; }
  static constexpr ValueView integer(std::int64_t n) { return {ValueType::kLong, n}; }
  static constexpr ValueView real(double d) { return {ValueType::kDouble, double_to_word(d)}; }
  static constexpr ValueView instant(Millis ms) { return {ValueType::kInstant, ms}; }
  static constexpr ValueView ref(EntityId e) {
    return {ValueType::kRef, static_cast<std::int64_t>(e)};
  }
  static constexpr ValueView string(std::string_view s) { return {ValueType::kString, s}; }
  // `name` is "ns/name", without the colon.
  static constexpr ValueView keyword(std::string_view name) { return {ValueType::kKeyword, name}; }
  static constexpr ValueView top() { return {ValueType::kTop, std::int64_t{0}}; }

  [[nodiscard]] constexpr ValueType type() const { return type_; }
  [[nodiscard]] constexpr bool is_nil() const { return type_ == ValueType::kNil; }
  // Only if !is_text(type()).
  [[nodiscard]] constexpr std::int64_t word() const { return word_; }
  [[nodiscard]] constexpr double as_double() const { return word_to_double(word_); }
  [[nodiscard]] constexpr EntityId as_ref() const { return static_cast<EntityId>(word_); }
  // Only if is_text(type()). A uuid is 16 bytes; see model/decimal.h and model/tuple.h for theirs.
  [[nodiscard]] constexpr std::string_view text() const { return {data_, size_}; }
  // 0 for a type without text.
  [[nodiscard]] constexpr std::size_t text_size() const { return is_text(type_) ? size_ : 0; }

 private:
  ValueType type_ = ValueType::kNil;
  std::uint32_t size_ = 0;
  union {
    std::int64_t word_ = 0;
    const char* data_;
  };
};

// The order of the indexes: by type, then within it.
inline std::strong_ordering operator<=>(ValueView a, ValueView b) {
  if (a.type() != b.type()) return a.type() <=> b.type();
  return is_text(a.type()) ? a.text() <=> b.text() : a.word() <=> b.word();
}
inline bool operator==(ValueView a, ValueView b) {
  if (a.type() != b.type()) return false;
  return is_text(a.type()) ? a.text() == b.text() : a.word() == b.word();
}

std::uint64_t hash_value(ValueView value);

// A value that owns its text. It converts to a view, and compares as one.
class Value {
 public:
  Value() = default;  // nil
  explicit Value(ValueView view) : type_(view.type()) {
    if (is_text(type_)) {
      text_ = view.text();
    } else {
      word_ = view.word();
    }
  }
  Value(ValueType type, std::string text) : type_(type), text_(std::move(text)) {}

  [[nodiscard]] ValueType type() const { return type_; }
  [[nodiscard]] ValueView view() const {
    return is_text(type_) ? ValueView(type_, text_) : ValueView(type_, word_);
  }
  operator ValueView() const { return view(); }  // NOLINT(google-explicit-constructor)

 private:
  ValueType type_ = ValueType::kNil;
  std::int64_t word_ = 0;
  std::string text_;
};

}  // namespace varve
