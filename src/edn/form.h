#pragma once

#include <bit>
#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace varve::edn {

// In the order that forms of different kinds sort.
enum class Kind : std::uint8_t {
  kNil,
  kBoolean,
  kLong,
  kDouble,
  kString,
  kKeyword,
  kSymbol,
  kList,
  kVector,
  kMap,
  kSet,
  kTagged,
};

// Where a form stood in its text, from 1. Zero if it did not come from text.
struct Location {
  std::uint32_t line = 0;
  std::uint32_t column = 0;
};

// One EDN value. Types without a kind are tagged forms, spelled as on Corium's wire:
//   #inst <long ms>   #uuid "<32 hex digits>"   #bytes "<hex>"   #eid <long>   #tx <t>
//   #bigint "<digits>"   #bigdec "<decimal>"
// The text reader and printer translate `#inst "2026-01-01T00:00:00Z"`, dashed uuids, 1N and 1.5M.
class Form {
 public:
  Form() = default;  // nil

  static Form boolean(bool b) { return {Kind::kBoolean, b ? 1 : 0}; }
  static Form integer(std::int64_t n) { return {Kind::kLong, n}; }
  static Form real(double d) { return {Kind::kDouble, std::bit_cast<std::int64_t>(d)}; }
  static Form string(std::string text) { return {Kind::kString, std::move(text)}; }
  // `name` is "ns/name", without the colon.
  static Form keyword(std::string name) { return {Kind::kKeyword, std::move(name)}; }
  static Form symbol(std::string name) { return {Kind::kSymbol, std::move(name)}; }
  static Form list(std::vector<Form> items) { return {Kind::kList, std::move(items)}; }
  static Form vector(std::vector<Form> items) { return {Kind::kVector, std::move(items)}; }
  static Form set(std::vector<Form> items) { return {Kind::kSet, std::move(items)}; }
  // Keys and values alternate, and keep their order.
  static Form map(std::vector<Form> items) { return {Kind::kMap, std::move(items)}; }
  static Form tagged(std::string tag, Form inner);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is(Kind kind) const { return kind_ == kind; }
  [[nodiscard]] bool is_keyword(std::string_view n) const {
    return is(Kind::kKeyword) && text_ == n;
  }
  [[nodiscard]] bool is_symbol(std::string_view n) const { return is(Kind::kSymbol) && text_ == n; }
  [[nodiscard]] bool is_tagged(std::string_view n) const { return is(Kind::kTagged) && text_ == n; }
  [[nodiscard]] bool is_sequence() const { return is(Kind::kList) || is(Kind::kVector); }

  [[nodiscard]] bool as_boolean() const { return word_ != 0; }
  [[nodiscard]] std::int64_t as_long() const { return word_; }
  [[nodiscard]] double as_double() const { return std::bit_cast<double>(word_); }
  // A string's text, a keyword's or symbol's name, or a tag. Otherwise empty.
  [[nodiscard]] const std::string& text() const { return text_; }
  // A collection's items, or the one form under a tag. Otherwise empty.
  [[nodiscard]] std::span<const Form> items() const { return items_; }
  [[nodiscard]] const Form& inner() const { return items_.front(); }
  // A map's value for the keyword `name`, or null.
  [[nodiscard]] const Form* find(std::string_view name) const;

  [[nodiscard]] Location location() const { return location_; }
  void set_location(Location location) { location_ = location; }

  // A total order that ignores locations, and the order of a map's or set's items.
  friend std::strong_ordering operator<=>(const Form& a, const Form& b);
  friend bool operator==(const Form& a, const Form& b) { return (a <=> b) == 0; }

 private:
  Form(Kind kind, std::int64_t word) : kind_(kind), word_(word) {}
  Form(Kind kind, std::string text) : kind_(kind), text_(std::move(text)) {}
  Form(Kind kind, std::vector<Form> items) : kind_(kind), items_(std::move(items)) {}

  Kind kind_ = Kind::kNil;
  Location location_;
  std::int64_t word_ = 0;
  std::string text_;
  std::vector<Form> items_;
};

// A key that occurs twice in a map, or an item in a set; else null.
const Form* find_duplicate(const Form& collection);

// "line 3, column 9" for an Error's place; empty if the form did not come from text.
std::string place_of(Location location);
inline std::string place_of(const Form& form) { return place_of(form.location()); }

// The memory that a copy takes.
std::size_t form_bytes(const Form& form);

}  // namespace varve::edn
