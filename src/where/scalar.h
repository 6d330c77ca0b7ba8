#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "model/decimal.h"
#include "table/table.h"
#include "where/calendar.h"

// SQL's types and values.
namespace varve::where {

enum class Type : std::uint8_t {
  kUnknown,  // NULL, a quoted literal or a claim, until its place gives it a type
  kBoolean,
  kInteger,  // of 64 bits
  kNumeric,
  kFloat,
  kDate,
  kTimestamp,
  kTimestamptz,
  kTime,
  kInterval,
  kText,
  kUuid,
  kBytes,
  kJson,  // also tuples and many-valued cells; it can only be tested for NULL or cast to text
};

std::string_view sql_name(Type type);
// Of a many-valued column, that of its values.
Type type_of(const table::TableColumn& column);
// Whether `from` becomes `to` unasked. That never reverses the order of two values.
bool widens(Type from, Type to);
bool can_cast(Type from, Type to);

// A value, whose type is known from where it stands. Booleans, dates and times are integers.
class Scalar {
 public:
  Scalar() = default;  // NULL
  explicit Scalar(std::int64_t n) : held_(n) {}
  explicit Scalar(double d) : held_(d) {}
  explicit Scalar(Decimal d) : held_(std::move(d)) {}
  explicit Scalar(Interval interval) : held_(interval) {}
  explicit Scalar(std::string text) : held_(std::move(text)) {}
  static Scalar boolean(bool b) { return Scalar(std::int64_t{b ? 1 : 0}); }
  // The text must outlive it.
  static Scalar borrowing(std::string_view text) {
    Scalar made;
    made.held_ = text;
    return made;
  }

  template <typename Held>
  [[nodiscard]] bool holds() const {
    return std::holds_alternative<Held>(held_);
  }
  [[nodiscard]] bool is_null() const { return holds<std::monostate>(); }
  [[nodiscard]] bool has_text() const { return holds<std::string>() || holds<std::string_view>(); }
  [[nodiscard]] std::int64_t integer() const { return std::get<std::int64_t>(held_); }
  [[nodiscard]] double real() const { return std::get<double>(held_); }
  [[nodiscard]] const Decimal& decimal() const { return std::get<Decimal>(held_); }
  [[nodiscard]] const Interval& interval() const { return std::get<Interval>(held_); }
  [[nodiscard]] std::string_view text() const {
    return holds<std::string>() ? std::get<std::string>(held_) : std::get<std::string_view>(held_);
  }

  [[nodiscard]] Scalar borrowed() const { return has_text() ? borrowing(text()) : *this; }
  [[nodiscard]] Scalar owned() const { return has_text() ? Scalar(std::string(text())) : *this; }

 private:
  std::variant<std::monostate, std::int64_t, double, Decimal, Interval, std::string,
               std::string_view>
      held_;
};

// Nothing stands for an error of evaluation, such as a division by zero.
using Outcome = std::optional<Scalar>;

template <typename Held>
Outcome outcome_of(std::optional<Held> held) {
  return held ? Outcome(Scalar(*std::move(held))) : std::nullopt;
}

// Of two values of one type, neither NULL. Text sorts bytewise, and NaN above every number.
std::weak_ordering compare(const Scalar& a, const Scalar& b);
inline bool sorts_before(const Scalar& a, const Scalar& b) { return compare(a, b) < 0; }

// It may borrow the cell's text.
Outcome scalar_of(ValueView cell, Type type);
// `value` is not NULL, and can_cast(from, to).
Outcome cast(const Scalar& value, Type from, Type to);

// The quotient with `scale` digits after the point, rounded half away from zero.
std::optional<Decimal> rounded_quotient(const Decimal& dividend, const Decimal& divisor, int scale);

}  // namespace varve::where
