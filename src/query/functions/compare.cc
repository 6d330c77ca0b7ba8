#include <fmt/core.h>

#include <cmath>

#include "query/functions/numbers.h"

namespace varve::query {
namespace {

bool has_magnitude(ValueType type) { return is_number(type) || type == ValueType::kInstant; }

bool is_nan(ValueView value) {
  return value.type() == ValueType::kDouble && std::isnan(value.as_double());
}

// Exact, unlike converting the long.
std::partial_ordering compare_with_double(std::int64_t n, double d) {
  const std::partial_ordering rough = static_cast<double>(n) <=> d;
  if (rough != 0) return rough;
  return d >= 0x1p63 ? std::partial_ordering::less : n <=> static_cast<std::int64_t>(d);
}

std::partial_ordering compare_with_double(ValueView number, double d) {
  if (number.type() == ValueType::kDouble) return number.as_double() <=> d;
  if (!is_big_number(number.type())) return compare_with_double(number.word(), d);
  if (!std::isfinite(d)) return 0.0 <=> d;
  // A double stands for its shortest decimal, so that 0.1 equals 0.1M; a large one is whole.
  const std::string text = std::abs(d) < 0x1p53 ? fmt::format("{}", d) : fmt::format("{:.0f}", d);
  return Decimal::of(number) <=> *Decimal::parse(text);
}

std::partial_ordering compare_magnitudes(ValueView a, ValueView b) {
  if (b.type() == ValueType::kDouble) return compare_with_double(a, b.as_double());
  if (a.type() == ValueType::kDouble) return 0 <=> compare_with_double(b, a.as_double());
  if (is_big_number(a.type()) || is_big_number(b.type())) return as_decimal(a) <=> as_decimal(b);
  return a.word() <=> b.word();
}

}  // namespace

double as_double(ValueView number) {
  if (is_big_number(number.type())) return Decimal::of(number).to_double();
  return number.type() == ValueType::kDouble ? number.as_double()
                                             : static_cast<double>(number.word());
}

Decimal as_decimal(ValueView number) {
  return is_big_number(number.type()) ? Decimal::of(number) : Decimal(number.word());
}

std::optional<std::partial_ordering> compare_values(ValueView a, ValueView b) {
  if (has_magnitude(a.type()) && has_magnitude(b.type())) return compare_magnitudes(a, b);
  if (a.type() == b.type()) return a <=> b;
  return std::nullopt;
}

std::strong_ordering sort_order(ValueView a, ValueView b) {
  if (a.type() == b.type() && !is_big_number(a.type())) return a <=> b;
  const auto rank = [](ValueView v) {
    return has_magnitude(v.type()) ? ValueType::kLong : v.type();
  };
  if (rank(a) != rank(b)) return rank(a) <=> rank(b);
  if (is_nan(a) || is_nan(b)) return is_nan(a) <=> is_nan(b);
  const std::partial_ordering order = compare_magnitudes(a, b);
  if (order == 0) return a <=> b;
  return order < 0 ? std::strong_ordering::less : std::strong_ordering::greater;
}

}  // namespace varve::query
