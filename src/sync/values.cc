#include "sync/values.h"

#include <fast_float/fast_float.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "base/parse_number.h"
#include "edn/instant.h"
#include "edn/syntax.h"
#include "model/decimal.h"
#include "model/tuple.h"
#include "sync/cells.h"
#include "table/types.h"

namespace varve::sync {
namespace {

using WireJson = nlohmann::json;

std::unexpected<Error> expected_value(std::string_view what) {
  return fail(Code::kInvalid, fmt::format("expected {}", what));
}

// The library would skip a byte order mark, and stop at a zero byte.
bool is_wire_json(std::string_view text) {
  return !text.starts_with(edn::kByteOrderMark) && !text.contains('\0') && WireJson::accept(text);
}

bool is_wire_array(const table::TableColumn& column) {
  return column.many || column.type == ValueType::kTuple;
}

bool holds_json(std::string_view sql_type) { return sql_type == "json" || sql_type == "jsonb"; }

// As the client's own writes spell them.
void append_wire_instant(std::string& out, std::string_view type, Millis instant) {
  constexpr Millis kDay = 86'400'000;
  std::string text = edn::format_instant(instant);
  const std::size_t date_end = text.find('T');
  text[date_end] = ' ';
  if (type == "timestamp") text.pop_back();
  if (type == "date" && instant % kDay == 0) text.resize(date_end);
  out += text;
}

template <typename Int>
Result<Value> parse_wire_integer(ValueType type, std::string_view text) {
  if (const auto n = parse_number<Int>(text)) return Value(ValueView(type, std::int64_t{*n}));
  return expected_value(fmt::format("a whole number of at most {} bits", sizeof(Int) * 8));
}

Result<Value> parse_wire_double(std::string_view text) {
  double d = 0;
  const auto [end, error] = fast_float::from_chars(text.begin(), text.end(), d);
  if (error == std::errc() && end == text.end()) return Value(ValueView::real(d));
  return expected_value("a number");
}

Result<Value> parse_wire_decimal(ValueType type, std::string_view text) {
  const Result<Decimal> number = Decimal::parse(text);
  if (!number) return expected_value("a decimal number");
  if (type == ValueType::kBigdec) return number->to_bigdec();
  Value whole = number->to_bigint();
  if (Decimal::of(whole) == *number) return whole;
  return expected_value("a whole number");
}

bool is_time_of_day(std::string_view text) {
  constexpr std::size_t kWholeSeconds = 8;
  return text.size() >= kWholeSeconds && text[5] == ':' &&
         text.find_first_not_of("0123456789:.") == std::string_view::npos &&
         edn::parse_instant(fmt::format("1970-01-01T{}", text));
}

Result<Value> parse_wire_string(std::string_view sql_type, std::string_view text) {
  if (!edn::is_utf8(text)) return expected_value("UTF-8");
  if (sql_type == "time" && !is_time_of_day(text)) return expected_value("a time, as 03:04:05");
  if (holds_json(sql_type) && !is_wire_json(text)) return expected_value("JSON");
  return Value(ValueView::string(text));
}

Result<Value> parse_wire_scalar(const table::TableColumn& column, std::string_view text) {
  switch (column.type) {
    case ValueType::kBoolean:
      if (text == "t" || text == "true") return Value(ValueView::boolean(true));
      if (text == "f" || text == "false") return Value(ValueView::boolean(false));
      return expected_value("a boolean");
    case ValueType::kLong:
      if (column.sql_type == "smallint") return parse_wire_integer<std::int16_t>(column.type, text);
      if (column.sql_type == "integer") return parse_wire_integer<std::int32_t>(column.type, text);
      [[fallthrough]];
    case ValueType::kRef:
      return parse_wire_integer<std::int64_t>(column.type, text);
    case ValueType::kDouble:
      return parse_wire_double(text);
    case ValueType::kBigint:
    case ValueType::kBigdec:
      return parse_wire_decimal(column.type, text);
    case ValueType::kInstant:
      if (const auto instant = edn::parse_instant(text); instant && text.size() >= 10) {
        return Value(ValueView::instant(*instant));
      }
      return expected_value("a date or a time, as 2026-03-01 or 2026-03-01 09:30:00.000Z");
    case ValueType::kUuid:
      if (auto bytes = edn::parse_uuid(text)) return Value(ValueType::kUuid, *std::move(bytes));
      return expected_value("a uuid");
    case ValueType::kKeyword:
      if (text.starts_with(':')) text.remove_prefix(1);
      if (edn::is_utf8(text) && edn::is_keyword_name(text)) {
        return Value(ValueView::keyword(text));
      }
      return expected_value("a keyword, as :ns/name");
    case ValueType::kBytes:
      return Value(ValueView(ValueType::kBytes, text));
    default:
      return parse_wire_string(column.sql_type, text);
  }
}

// JSON does not say which of our types an item had, so it gets the plainest.
Result<Value> parse_tuple_item(const WireJson& json, std::size_t depth) {
  if (json.is_null()) return Value();
  if (json.is_boolean()) return Value(ValueView::boolean(json.get<bool>()));
  if (json.is_string()) return Value(ValueType::kString, json.get<std::string>());
  if (json.is_number_float()) return Value(ValueView::real(json.get<double>()));
  if (json.is_number()) return parse_wire_integer<std::int64_t>(ValueType::kLong, json.dump());
  if (!json.is_array() || depth + 1 >= Limits().max_nesting) {
    return expected_value("a JSON array without objects or deep nesting");
  }
  std::vector<Value> items(json.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    VARVE_ASSIGN(items[i], parse_tuple_item(json[i], depth + 1));
  }
  return tuple_of_values(items);
}

// The reverse of table::append_json, for one of many values.
Result<Value> parse_member(const table::TableColumn& column, const WireJson& json) {
  if (column.type == ValueType::kTuple) {
    return json.is_array() ? parse_tuple_item(json, 1) : expected_value("an array of arrays");
  }
  if (json.is_structured() || json.is_null()) return expected_value("an array of plain values");
  if (!json.is_string()) {
    if (column.type == ValueType::kString) return expected_value("an array of strings");
    return parse_wire_scalar(column, json.dump());
  }
  const auto& text = json.get_ref<const std::string&>();
  if (column.type != ValueType::kBytes) return parse_wire_scalar(column, text);
  auto bytes = text.starts_with("\\x") ? edn::from_hex(text.substr(2)) : std::nullopt;
  if (!bytes) return expected_value("an array of bytes, as \\x00ff");
  return Value(ValueType::kBytes, *std::move(bytes));
}

Result<Value> parse_wire_array(const table::TableColumn& column, std::string_view text) {
  const WireJson json = is_wire_json(text) ? WireJson::parse(text, nullptr, false) : WireJson();
  if (!json.is_array()) return expected_value("a JSON array");
  if (!column.many) return parse_tuple_item(json, 0);
  std::vector<Value> members(json.size());
  for (std::size_t i = 0; i < members.size(); ++i) {
    VARVE_ASSIGN(members[i], parse_member(column, json[i]));
  }
  return cell_of(members);
}

// JavaScript has one kind of number, and writes 2.0 as 2.
bool same_to_device(ValueView sent, ValueView plain) {
  if (sent.type() == ValueType::kLong && plain.type() == ValueType::kDouble) {
    return static_cast<double>(sent.word()) == plain.as_double();
  }
  return sent == plain;
}

// `plain` is what `old` becomes on its way to a device and back.
Value with_old_items(ValueView sent, ValueView plain, ValueView old) {
  if (same_to_device(sent, plain)) return Value(old);
  const auto is_tuple = [](ValueView value) { return value.type() == ValueType::kTuple; };
  if (!is_tuple(sent) || !is_tuple(plain) || !is_tuple(old)) return Value(sent);
  std::vector<Value> items = tuple_items(sent);
  const std::vector<Value> plain_items = tuple_items(plain);
  const std::vector<Value> old_items = tuple_items(old);
  for (std::size_t i = 0; i < std::min({items.size(), plain_items.size(), old_items.size()}); ++i) {
    items[i] = with_old_items(items[i], plain_items[i], old_items[i]);
  }
  return tuple_of_values(items);
}

Value plain_tuple(table::TableColumn column, ValueView tuple) {
  column.many = false;
  std::string text;
  append_wire(text, column, tuple);
  return parse_wire_array(column, text).value_or(Value(tuple));
}

}  // namespace

Value keep_item_types(const table::TableColumn& column, Value cell, ValueView old) {
  if (column.type != ValueType::kTuple || old.is_nil() || cell.view().is_nil()) return cell;
  if (!column.many) return with_old_items(cell, plain_tuple(column, old), old);
  // Members have no places, so only those that are wholly the same can be told.
  std::map<ValueView, Value> by_plain;
  std::vector<Value> olds = tuple_items(old);
  std::vector<Value> plains;
  plains.reserve(olds.size());
  for (Value& member : olds) {
    const ValueView plain = plains.emplace_back(plain_tuple(column, member));
    by_plain.emplace(plain, std::move(member));
  }
  std::vector<Value> members = tuple_items(cell);
  for (Value& member : members) {
    if (const auto kept = by_plain.find(member); kept != by_plain.end()) member = kept->second;
  }
  std::ranges::sort(members, {}, &Value::view);
  return tuple_of_values(members);
}

std::string_view wire_type(const table::TableColumn& column) {
  constexpr auto kShortNames = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"boolean", "bool"},
      {"smallint", "int2"},
      {"integer", "int4"},
      {"bigint", "int8"},
      {"real", "float4"},
      {"double precision", "float8"},
      {"numeric", "text"},  // the client has no exact numbers
      {"json", "jsonb"},
  });
  const std::string_view name = table::type_names(column).postgres;
  for (const auto& [full, brief] : kShortNames) {
    if (name == full) return brief;
  }
  return name;
}

void append_wire(std::string& out, const table::TableColumn& column, ValueView cell) {
  switch (cell.type()) {
    case ValueType::kBoolean:
      out += cell.word() != 0 ? 't' : 'f';
      return;
    case ValueType::kDouble:
      table::append_text(out, column, cell);
      if (std::isinf(cell.as_double())) out += "inity";
      return;
    case ValueType::kInstant:
      return append_wire_instant(out, column.sql_type, cell.word());
    case ValueType::kString:
      // The client would fail on reading it as it is.
      if (holds_json(column.sql_type) && !is_wire_json(cell.text())) {
        return edn::append_quoted(out, cell.text());
      }
      [[fallthrough]];
    case ValueType::kBytes:
      out += cell.text();
      return;
    default:
      table::append_text(out, column, cell);
  }
}

std::size_t count_wire_values(const table::TableColumn& column, std::string_view bytes) {
  if (!is_wire_array(column)) return 1;
  std::size_t count = 1;
  bool in_string = false;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const char c = bytes[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == ',' || c == '[' || c == '{') {
      ++count;
    }
  }
  return count;
}

Result<Value> parse_wire(const table::TableColumn& column, std::string_view bytes) {
  if (is_wire_array(column)) return parse_wire_array(column, bytes);
  return parse_wire_scalar(column, bytes);
}

}  // namespace varve::sync
