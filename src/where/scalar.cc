#include "where/scalar.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "base/parse_number.h"
#include "edn/syntax.h"
#include "table/types.h"

namespace varve::where {
namespace {

constexpr auto kSqlNames = std::to_array<std::string_view>(
    {"unknown", "boolean", "bigint", "numeric", "double precision", "date", "timestamp",
     "timestamptz", "time", "interval", "text", "uuid", "bytea", "jsonb"});

bool is_number(Type type) { return type >= Type::kInteger && type <= Type::kFloat; }
bool is_moment(Type type) { return type >= Type::kDate && type <= Type::kTimestamptz; }

template <typename Number>
Outcome parse_sql_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const std::optional<Number> n = parse_number<Number>(text);
  return n ? Outcome(Scalar(*n)) : std::nullopt;
}

Outcome parse_sql_decimal(std::string_view text) {
  Result<Decimal> parsed = Decimal::parse(text);
  return parsed ? Outcome(Scalar(*std::move(parsed))) : std::nullopt;
}

Outcome parse_sql_boolean(std::string_view text) {
  const auto begins = [&](std::string_view word) {
    return !text.empty() && word.starts_with(text);
  };
  if (begins("true") || begins("yes") || text == "on" || text == "1") return Scalar::boolean(true);
  if (begins("false") || begins("no") || text == "of" || text == "off" || text == "0") {
    return Scalar::boolean(false);
  }
  return std::nullopt;
}

Outcome parse_sql_bytes(std::string_view text) {
  if (text.starts_with("\\x")) return outcome_of(edn::from_hex(text.substr(2)));
  return text.contains('\\') ? std::nullopt : Outcome(Scalar(std::string(text)));
}

Outcome parse_sql_moment(std::string_view text, Type type) {
  const std::optional<WrittenMoment> written = parse_moment(text);
  if (!written) return std::nullopt;
  if (type == Type::kDate) return Scalar(written->date);
  return Scalar(written->date + written->time - (type == Type::kTimestamptz ? written->offset : 0));
}

Outcome parse_scalar(std::string_view text, Type type) {
  if (type == Type::kText || type == Type::kJson) return Scalar(std::string(text));
  if (type == Type::kBytes) return parse_sql_bytes(text);
  if (type == Type::kUuid) return outcome_of(edn::parse_uuid(text));
  std::string word(text);
  absl::StripAsciiWhitespace(&word);
  absl::AsciiStrToLower(&word);
  switch (type) {
    case Type::kBoolean:
      return parse_sql_boolean(word);
    case Type::kInteger:
      return parse_sql_number<std::int64_t>(word);
    case Type::kNumeric:
      return parse_sql_decimal(word);
    case Type::kFloat:
      return parse_sql_number<double>(word);
    case Type::kTime:
      return outcome_of(parse_time(word));
    case Type::kInterval:
      return outcome_of(parse_interval(word));
    default:
      return parse_sql_moment(word, type);
  }
}

std::string format_sql_float(double d) {
  if (std::isnan(d)) return "NaN";
  if (std::isinf(d)) return d < 0 ? "-Infinity" : "Infinity";
  const bool plain = d == 0 || (std::abs(d) >= 1e-4 && std::abs(d) < 1e15);
  std::array<char, 32> digits{};
  const auto form = plain ? std::chars_format::fixed : std::chars_format::scientific;
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), d, form).ptr};
}

std::string format_scalar(const Scalar& value, Type type) {
  switch (type) {
    case Type::kBoolean:
      return value.integer() != 0 ? "true" : "false";
    case Type::kInteger:
      return std::to_string(value.integer());
    case Type::kNumeric:
      return value.decimal().to_string();
    case Type::kFloat:
      return format_sql_float(value.real());
    case Type::kDate:
      return format_date(value.integer());
    case Type::kTimestamp:
    case Type::kTimestamptz:
      return fmt::format("{} {}{}", format_date(value.integer()),
                         format_time(value.integer() - midnight_of(value.integer())),
                         type == Type::kTimestamptz ? "+00" : "");
    case Type::kTime:
      return format_time(value.integer());
    case Type::kInterval:
      return format_interval(value.interval());
    case Type::kUuid:
      return edn::format_uuid(value.text());
    case Type::kBytes:
      return "\\x" + edn::to_hex(value.text());
    default:
      return std::string(value.text());
  }
}

Outcome cast_to_integer(const Scalar& value, Type from) {
  if (from == Type::kBoolean) return value;
  if (from == Type::kNumeric) {
    const std::optional<Decimal> whole = rounded_quotient(value.decimal(), Decimal(1), 0);
    return whole ? outcome_of(whole->to_long()) : std::nullopt;
  }
  const double whole = std::rint(value.real());
  if (!(whole >= -0x1p63 && whole < 0x1p63)) return std::nullopt;
  return Scalar(static_cast<std::int64_t>(whole));
}

}  // namespace

std::string_view sql_name(Type type) { return kSqlNames[raw(type)]; }

Type type_of(const table::TableColumn& column) {
  const std::string_view name =
      table::type_names({.type = column.type, .sql_type = column.sql_type}).postgres;
  if (name == "smallint" || name == "integer") return Type::kInteger;
  if (name == "real") return Type::kFloat;
  for (std::size_t place = 0; place < kSqlNames.size(); ++place) {
    if (kSqlNames[place] == name) return static_cast<Type>(place);
  }
  return Type::kJson;
}

bool widens(Type from, Type to) {
  return from < to && ((is_number(from) && is_number(to)) || (is_moment(from) && is_moment(to)));
}

bool can_cast(Type from, Type to) {
  const auto between = [&](Type a, Type b) {
    return (from == a && to == b) || (from == b && to == a);
  };
  return from == to || from == Type::kText || to == Type::kText ||
         (is_number(from) && is_number(to)) || (is_moment(from) && is_moment(to)) ||
         (is_moment(from) && from != Type::kDate && to == Type::kTime) ||
         between(Type::kBoolean, Type::kInteger) || between(Type::kTime, Type::kInterval);
}

std::weak_ordering compare(const Scalar& a, const Scalar& b) {
  if (a.holds<std::int64_t>()) return a.integer() <=> b.integer();
  if (a.has_text()) return a.text() <=> b.text();
  if (a.holds<Decimal>()) return a.decimal() <=> b.decimal();
  if (a.holds<Interval>()) return a.interval().span() <=> b.interval().span();
  if (a.real() == b.real()) return std::weak_ordering::equivalent;
  return double_to_word(a.real()) <=> double_to_word(b.real());
}

Outcome scalar_of(ValueView cell, Type type) {
  switch (cell.type()) {
    case ValueType::kNil:
    case ValueType::kTop:
      return Scalar();
    case ValueType::kBoolean:
    case ValueType::kLong:
    case ValueType::kRef:
      return Scalar(cell.word());
    case ValueType::kDouble:
      return Scalar(cell.as_double());
    case ValueType::kInstant: {
      const auto moment = checked_moment(static_cast<__int128>(cell.word()) * 1000);
      return moment && type == Type::kDate ? Scalar(midnight_of(*moment)) : outcome_of(moment);
    }
    case ValueType::kBigint:
    case ValueType::kBigdec:
      return Scalar(Decimal::of(cell));
    case ValueType::kKeyword:
    case ValueType::kTuple: {
      std::string text;
      table::append_text(text, {}, cell);
      return Scalar(std::move(text));
    }
    default:
      if (type == Type::kTime) return outcome_of(parse_time(cell.text()));
      return Scalar::borrowing(cell.text());
  }
}

Outcome cast(const Scalar& value, Type from, Type to) {
  if (from == to) return value;
  if (from == Type::kText) return parse_scalar(value.text(), to);
  switch (to) {
    case Type::kText:
      return Scalar(format_scalar(value, from));
    case Type::kBoolean:
      return Scalar::boolean(value.integer() != 0);
    case Type::kInteger:
      return cast_to_integer(value, from);
    case Type::kNumeric:
      if (from == Type::kInteger) return Scalar(Decimal(value.integer()));
      return parse_sql_decimal(fmt::format("{:.15g}", value.real()));
    case Type::kFloat: {
      if (from == Type::kInteger) return Scalar(static_cast<double>(value.integer()));
      return parse_sql_number<double>(value.decimal().to_string());
    }
    case Type::kDate:
      return Scalar(midnight_of(value.integer()));
    case Type::kTime: {
      const Micros time = from == Type::kInterval ? value.interval().micros : value.integer();
      return Scalar((time % kDayMicros + kDayMicros) % kDayMicros);
    }
    case Type::kInterval:
      return Scalar(Interval{.micros = value.integer()});
    default:
      return value;
  }
}

std::optional<Decimal> rounded_quotient(const Decimal& dividend, const Decimal& divisor,
                                        int scale) {
  const Result<Decimal> unit = Decimal::parse(fmt::format("1e-{}", scale));
  if (!unit) return std::nullopt;
  // In units, twice the quotient is odd just when what is cut off is a half or more.
  const Decimal two(2);
  Result<Decimal> result = divisor.times(*unit);
  const Result<Decimal> twice = dividend.times(two);
  if (!twice) return std::nullopt;
  if (result) result = twice->quotient(*result);
  if (result) result = result->plus(Decimal(result->sign()));
  if (result) result = result->quotient(two);
  if (result) result = result->times(*unit);
  return result ? std::optional(*std::move(result)) : std::nullopt;
}

}  // namespace varve::where
