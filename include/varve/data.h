#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "varve/error.h"

namespace varve::inline v1 {

using Instant = std::chrono::sys_time<std::chrono::milliseconds>;

// One EDN value: a transaction, a query's input, or a result. It never changes.
// Ownership: copies and parts are cheap, and keep the whole alive. Threads: share it freely.
class Data {
 public:
  // More kinds may be added.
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
    kInstant,
    kTagged,  // uuid, bytes, bigint, bigdec: see tag() and untagged()
  };

  // A string is only ever a string: it is never read as EDN.
  Data() = default;  // nil
  Data(std::nullptr_t) {}
  Data(std::same_as<bool> auto value) : Data(from_boolean(value)) {}
  Data(std::signed_integral auto value) : Data(from_long(value)) {}
  Data(std::floating_point auto value) : Data(from_double(value)) {}
  Data(std::string_view text);
  Data(const std::string& text) : Data(std::string_view(text)) {}
  Data(const char* text) : Data(std::string_view(text)) {}
  Data(Instant instant);

  // "ns/name", with or without the colon.
  static Data keyword(std::string_view name);
  static Data vector(const std::vector<Data>& items);
  // Its keys are keywords, named as for keyword().
  static Data map(const std::vector<std::pair<std::string_view, Data>>& entries);
  // Any one form of EDN text.
  static Result<Data> parse(std::string_view edn);

  [[nodiscard]] Kind kind() const;
  // Each gives nothing for another kind. An entity id is a long. Views live as long as the whole.
  [[nodiscard]] std::optional<bool> as_boolean() const;
  [[nodiscard]] std::optional<std::int64_t> as_long() const;
  [[nodiscard]] std::optional<double> as_double() const;
  [[nodiscard]] std::optional<std::string_view> as_string() const;
  [[nodiscard]] std::optional<std::string_view> as_keyword() const;  // without the colon
  [[nodiscard]] std::optional<Instant> as_instant() const;
  // A tagged value's tag, such as "bigdec"; else empty.
  [[nodiscard]] std::string_view tag() const;
  // What follows the tag, such as the string "1.50"; else the value itself.
  [[nodiscard]] Data untagged() const;

  // Of a list, vector or set; else empty.
  [[nodiscard]] std::vector<Data> items() const;
  // Of a map; else empty.
  [[nodiscard]] std::vector<std::pair<Data, Data>> entries() const;
  // An item, or a map's value for a keyword; nil if there is none.
  [[nodiscard]] Data operator[](std::size_t index) const;
  [[nodiscard]] Data operator[](std::string_view keyword) const;

  [[nodiscard]] std::string to_edn() const;
  [[nodiscard]] std::string to_json() const;

  friend bool operator==(const Data& a, const Data& b);

 private:
  friend struct DataAccess;
  static Data from_boolean(bool value);
  static Data from_long(std::int64_t value);
  static Data from_double(double value);

  std::shared_ptr<const void> form_;
};

}  // namespace varve::inline v1
