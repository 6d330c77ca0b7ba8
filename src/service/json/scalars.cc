#include "service/json/scalars.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <optional>

#include "edn/instant.h"
#include "edn/syntax.h"
#include "model/convert.h"
#include "model/decimal.h"
#include "service/json/reader.h"

namespace varve::service {
namespace {

using edn::Form;
using edn::Kind;

std::optional<Decimal> json_decimal(const Form& json) {
  if (json.is(Kind::kLong)) return Decimal(json.as_long());
  if (edn::number_shape(json.text()) == edn::NumberShape::kNone) return std::nullopt;
  Result<Decimal> number = Decimal::parse(json.text());
  return number ? std::optional(*std::move(number)) : std::nullopt;
}

std::optional<double> json_double(const Form& json) {
  if (json.is(Kind::kLong)) return static_cast<double>(json.as_long());
  const std::string_view text = json.text();
  if (text == "NaN") return NAN;
  if (text == "Inf" || text == "Infinity") return HUGE_VAL;
  if (text == "-Inf" || text == "-Infinity") return -HUGE_VAL;
  double d = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), d);
  return error == std::errc{} && end == text.end() && std::isfinite(d) ? std::optional(d)
                                                                       : std::nullopt;
}

std::optional<Value> json_number(ValueType type, const Form& json) {
  if (type == ValueType::kDouble) {
    const std::optional<double> d = json_double(json);
    return d ? std::optional(Value(ValueView::real(*d))) : std::nullopt;
  }
  const std::optional<Decimal> number = json_decimal(json);
  if (!number) return std::nullopt;
  if (type == ValueType::kBigdec) return number->to_bigdec();
  if (type == ValueType::kBigint) {
    Value whole = number->to_bigint();
    return Decimal::of(whole) == *number ? std::optional(std::move(whole)) : std::nullopt;
  }
  const std::optional<std::int64_t> n = number->to_long();
  return n ? std::optional(Value(ValueView::integer(*n))) : std::nullopt;
}

std::optional<Value> json_string(ValueType type, std::string_view text) {
  std::optional<std::string> bytes;
  if (type == ValueType::kInstant) {
    if (const auto instant = edn::parse_instant(text)) return Value(ValueView::instant(*instant));
  } else if (type == ValueType::kUuid) {
    bytes = edn::parse_uuid(text);
  } else if (type == ValueType::kBytes) {
    bytes = edn::from_hex(text.starts_with("\\x") ? text.substr(2) : text);
  } else if (type == ValueType::kKeyword) {
    const Form keyword = keyword_named(text);
    if (edn::is_keyword_name(keyword.text())) bytes = keyword.text();
  }
  return bytes ? std::optional(Value(type, *std::move(bytes))) : std::nullopt;
}

std::string_view json_example(ValueType type) {
  switch (type) {
    case ValueType::kBoolean:
      return "true or false";
    case ValueType::kLong:
      return R"(a whole number of 64 bits, such as 12 or "12")";
    case ValueType::kDouble:
      return R"(a number, or "NaN", "Inf" or "-Inf")";
    case ValueType::kInstant:
      return R"(an RFC 3339 time such as "2026-03-01T09:30:00Z", or Unix milliseconds, )"
             "in the years 0 to 9999";
    case ValueType::kUuid:
      return "32 hex digits in a string, with or without dashes";
    case ValueType::kKeyword:
      return R"(a string such as ":fish/pike")";
    case ValueType::kBytes:
      return R"(hex digits in a string, such as "00ff")";
    case ValueType::kBigint:
      return R"(a whole number, such as 12 or "12")";
    case ValueType::kBigdec:
      return R"(a number, such as 1.50 or "1.50")";
    default:
      return "it in double quotes";
  }
}

}  // namespace

Form keyword_named(std::string_view text) {
  return Form::keyword(std::string(text.substr(text.starts_with(':') ? 1 : 0)));
}

Result<Form> coerce_scalar(ValueType type, const Form& json) {
  if ((type == ValueType::kString && json.is(Kind::kString)) ||
      (type == ValueType::kBoolean && json.is(Kind::kBoolean)) ||
      (type == ValueType::kLong && json.is(Kind::kLong))) {
    return json;
  }
  std::optional<Value> value;
  if (type == ValueType::kLong || type == ValueType::kDouble || type == ValueType::kBigint ||
      type == ValueType::kBigdec) {
    value = json_number(type, json);
  } else if (type == ValueType::kInstant && json.is(Kind::kLong)) {
    // A larger one is most likely in microseconds or nanoseconds.
    if (has_four_digit_year(json.as_long())) value = Value(ValueView::instant(json.as_long()));
  } else if (json.is(Kind::kString)) {
    value = json_string(type, json.text());
  }
  if (value) return to_form(*value);
  return fail(Code::kInvalid,
              fmt::format("{} is not {} {} value", json_excerpt(json),
                          type == ValueType::kInstant ? "an" : "a", type_name(type)),
              {}, fmt::format("write {}", json_example(type)));
}

}  // namespace varve::service
