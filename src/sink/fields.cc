#include "sink/fields.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <cmath>
#include <vector>

#include "edn/syntax.h"
#include "model/tuple.h"
#include "sink/tuple.h"
#include "table/types.h"

namespace varve::sink {
namespace {

std::string base64(std::string_view bytes) {
  return absl::Base64Escape({bytes.data(), bytes.size()});
}

}  // namespace

bool is_added_field(std::string_view field) {
  return field == kDocumentField || field == kPublishedField || field == kOperationField ||
         field == kTransactionField || field == kTruncatedField;
}

std::string field_name(std::string column) {
  const auto stem = std::string_view(column).substr(0, column.find_last_not_of('_') + 1);
  const bool taken = stem == "_meta" || is_added_field(stem);
  return taken ? std::move(column) + '_' : std::move(column);
}

// A json column travels as its text, so that nothing reformats it or mistakes "null" for no value.
std::string_view json_type(const table::TableColumn& column) {
  const std::string_view type = table::type_names(column).json;
  return type.empty() ? "string" : type;
}

void pack_cell(std::string& out, const table::TableColumn& column, ValueView cell) {
  switch (cell.type()) {
    case ValueType::kNil:
      return pack_null(out);
    case ValueType::kBoolean:
      return pack_boolean(out, cell.word() != 0);
    case ValueType::kLong:
    case ValueType::kRef:
      return pack_integer(out, cell.word());
    case ValueType::kDouble:
      return pack_double(out, cell.as_double());
    case ValueType::kString:
      return pack_string(out, cell.text());
    case ValueType::kBytes:
      return pack_string(out, base64(cell.text()));
    default:
      break;
  }
  thread_local std::string text;
  text.clear();
  table::append_text(text, column, cell);
  return cell.type() == ValueType::kTuple ? pack_json(out, text) : pack_string(out, text);
}

void write_cell(std::string& out, const table::TableColumn& column, ValueView cell) {
  if (cell.type() == ValueType::kString) return edn::append_quoted(out, cell.text());
  if (cell.type() == ValueType::kBytes) return edn::append_quoted(out, base64(cell.text()));
  table::append_json(out, column, cell);
}

std::optional<Value> truncated(ValueView cell, std::size_t longest_string,
                               std::size_t longest_array) {
  if (cell.type() == ValueType::kTuple) {
    std::vector<Value> items = tuple_items(cell);
    bool cut = longest_array != 0 && items.size() > longest_array;
    if (cut) items.resize(longest_array);
    for (Value& item : items) {
      if (auto shorter = truncated(item, longest_string, longest_array)) {
        item = *std::move(shorter);
        cut = true;
      }
    }
    if (!cut) return std::nullopt;
    return tuple_of_values(items);
  }
  const bool bytes = cell.type() == ValueType::kBytes;
  if (longest_string == 0 || (!bytes && cell.type() != ValueType::kString)) return std::nullopt;
  const std::string_view kept =
      cell.text().substr(0, bytes ? longest_string / 4 * 3 : longest_string);
  if (kept.size() == cell.text().size()) return std::nullopt;
  return Value(ValueView(cell.type(), bytes ? kept : edn::utf8_start(kept)));
}

std::string_view hazard_of(ValueView cell) {
  constexpr Millis kYearOne = -62'135'596'800'000;
  constexpr Millis kYearTenThousand = 253'402'300'800'000;
  switch (cell.type()) {
    case ValueType::kString:
      return cell.text().contains('\0') ? "a zero character" : "";
    case ValueType::kDouble:
      return std::isfinite(cell.as_double()) ? "" : "a number that is not finite";
    case ValueType::kInstant:
      return cell.word() >= kYearOne && cell.word() < kYearTenThousand ? ""
                                                                       : "a year outside 1 to 9999";
    case ValueType::kTuple:
      for (const Value& item : tuple_items(cell)) {
        if (const std::string_view hazard = hazard_of(item); !hazard.empty()) return hazard;
      }
      return {};
    default:
      return {};
  }
}

std::string time_uuid(Millis instant) {
  constexpr std::uint64_t kUnixEpoch = 0x01b2'1dd2'1381'4000;  // in 100 ns since 1582
  const std::uint64_t time = kUnixEpoch + (static_cast<std::uint64_t>(instant) * 10'000);
  return fmt::format("{:08x}-{:04x}-1{:03x}-8000-010000000000", time & 0xffff'ffff,
                     time >> 32 & 0xffff, time >> 48 & 0xfff);
}

}  // namespace varve::sink
