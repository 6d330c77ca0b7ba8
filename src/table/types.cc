#include "table/types.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <nlohmann/json.hpp>

#include "edn/instant.h"
#include "edn/syntax.h"
#include "model/decimal.h"
#include "model/tuple.h"

namespace varve::table {
namespace {

struct Conversion {
  ValueType type;
  std::string_view sql_type;  // empty in the entry that each type has for itself
  TypeNames names;
};

// SQLite keeps exact numbers as text, because its NUMERIC would round them.
constexpr auto kConversions = std::to_array<Conversion>({
    {ValueType::kBoolean, "", {"boolean", "INTEGER", "boolean"}},
    {ValueType::kLong, "", {"bigint", "INTEGER", "integer"}},
    {ValueType::kLong, "smallint", {"smallint", "INTEGER", "integer"}},
    {ValueType::kLong, "integer", {"integer", "INTEGER", "integer"}},
    {ValueType::kRef, "", {"bigint", "INTEGER", "integer"}},
    {ValueType::kDouble, "", {"double precision", "REAL", "number"}},
    {ValueType::kDouble, "real", {"real", "REAL", "number"}},
    {ValueType::kBigint, "", {"numeric", "TEXT", "string", "integer"}},
    {ValueType::kBigdec, "", {"numeric", "TEXT", "string", "number"}},
    {ValueType::kInstant, "", {"timestamptz", "TEXT", "string", "date-time"}},
    {ValueType::kInstant, "timestamp", {"timestamp", "TEXT", "string", "date-time"}},
    {ValueType::kInstant, "date", {"date", "TEXT", "string", "date"}},
    {ValueType::kUuid, "", {"uuid", "TEXT", "string", "uuid"}},
    {ValueType::kKeyword, "", {"text", "TEXT", "string"}},
    {ValueType::kString, "", {"text", "TEXT", "string"}},
    {ValueType::kString, "time", {"time", "TEXT", "string"}},
    {ValueType::kString, "json", {"json", "TEXT"}},
    {ValueType::kString, "jsonb", {"jsonb", "TEXT"}},
    {ValueType::kBytes, "", {"bytea", "BLOB", "string"}},
    {ValueType::kTuple, "", {"jsonb", "TEXT", "array"}},
});

const Conversion* find_conversion(ValueType type, std::string_view sql_type) {
  const auto* const found = std::ranges::find_if(kConversions, [&](const Conversion& conversion) {
    return conversion.type == type && conversion.sql_type == sql_type;
  });
  return found != kConversions.end() ? found : nullptr;
}

void append_instant(std::string& out, std::string_view sql_type, Millis instant) {
  constexpr Millis kDay = 86'400'000;
  const std::string text = edn::format_instant(instant);
  out.append(text, 0, sql_type == "date" && instant % kDay == 0 ? text.find('T') : text.size());
}

// The library would skip a byte order mark, and stop at a zero byte.
bool is_json(std::string_view text) {
  return !text.starts_with(edn::kByteOrderMark) && !text.contains('\0') &&
         nlohmann::json::accept(text);
}

void append_array(std::string& out, std::string_view sql_type, ValueView tuple);

void append_value_text(std::string& out, std::string_view sql_type, ValueView value) {
  switch (value.type()) {
    case ValueType::kNil:
    case ValueType::kTop:
      break;
    case ValueType::kBoolean:
      out += value.word() != 0 ? "true" : "false";
      break;
    case ValueType::kLong:
    case ValueType::kRef: {
      const fmt::format_int digits(value.word());
      out.append(digits.data(), digits.size());
      break;
    }
    case ValueType::kDouble:
      if (std::isfinite(value.as_double())) return edn::append_double(out, value.as_double());
      out += edn::non_finite_name(value.as_double());
      break;
    case ValueType::kInstant:
      return append_instant(out, sql_type, value.word());
    case ValueType::kUuid:
      out += edn::format_uuid(value.text());
      break;
    case ValueType::kKeyword:
      out.append(1, ':').append(value.text());
      break;
    case ValueType::kString:
      out += value.text();
      break;
    case ValueType::kBytes:
      out.append("\\x").append(edn::to_hex(value.text()));
      break;
    case ValueType::kBigint:
    case ValueType::kBigdec:
      out += Decimal::of(value).to_string();
      break;
    case ValueType::kTuple:
      return append_array(out, sql_type, value);
  }
}

// Whether its text is its JSON too.
bool is_bare_json(ValueView value) {
  switch (value.type()) {
    case ValueType::kBoolean:
    case ValueType::kLong:
    case ValueType::kRef:
    case ValueType::kTuple:
      return true;
    case ValueType::kDouble:
      return std::isfinite(value.as_double());
    default:
      return false;
  }
}

void append_value_json(std::string& out, std::string_view sql_type, ValueView value) {
  if (value.is_nil()) {
    out += "null";
  } else if (is_bare_json(value)) {
    append_value_text(out, sql_type, value);
  } else if (value.type() == ValueType::kString) {
    edn::append_quoted(out, value.text());
  } else {
    std::string text;
    append_value_text(text, sql_type, value);
    edn::append_quoted(out, text);
  }
}

void append_array(std::string& out, std::string_view sql_type, ValueView tuple) {
  out += '[';
  std::string_view separator;
  for (TupleReader reader(tuple); const auto item = reader.next();) {
    out += std::exchange(separator, ",");
    append_value_json(out, sql_type, *item);
  }
  out += ']';
}

}  // namespace

const TypeNames& type_names(const TableColumn& column) {
  const ValueType type = column.many ? ValueType::kTuple : column.type;
  const Conversion* refined = find_conversion(type, column.sql_type);
  return (refined != nullptr ? refined : find_conversion(type, ""))->names;
}

void append_text(std::string& out, const TableColumn& column, ValueView cell) {
  append_value_text(out, column.sql_type, cell);
}

void append_json(std::string& out, const TableColumn& column, ValueView cell) {
  const bool holds_json = column.sql_type == "json" || column.sql_type == "jsonb";
  if (holds_json && cell.type() == ValueType::kString && is_json(cell.text())) {
    // In JSON a line can end only where a space would do.
    std::ranges::replace_copy_if(
        cell.text(), std::back_inserter(out), [](char c) { return c == '\r' || c == '\n'; }, ' ');
  } else {
    append_value_json(out, column.sql_type, cell);
  }
}

}  // namespace varve::table
