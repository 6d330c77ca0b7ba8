#include "connectors/cell.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "connectors/json.h"
#include "edn/syntax.h"

namespace varve::connectors {
namespace {

enum TupleCode : std::uint8_t {
  kNullCode = 0x00,
  kJsonCode = 0x01,
  kStringCode = 0x02,
  kZeroCode = 0x14,  // plus or minus the length of an integer
  kDoubleCode = 0x21,
  kFalseCode = 0x26,
  kTrueCode = 0x27,
};

constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;

bool take_word(std::string_view& tuple, std::size_t size, std::uint64_t& word) {
  if (tuple.size() < size) return false;
  word = 0;
  for (const char c : tuple.substr(0, size)) word = word << 8 | static_cast<std::uint8_t>(c);
  tuple.remove_prefix(size);
  return true;
}

// It ends at a zero byte, unless 0xff follows that.
bool take_text(std::string_view& tuple, std::string_view& text, std::string& scratch) {
  scratch.clear();
  for (std::size_t end = 0; (end = tuple.find('\0')) != std::string_view::npos;) {
    text = tuple.substr(0, end);
    tuple.remove_prefix(end + 1);
    if (!tuple.starts_with('\xff')) {
      if (!scratch.empty()) text = scratch.append(text);
      return true;
    }
    scratch.append(text).push_back('\0');
    tuple.remove_prefix(1);
  }
  return false;
}

bool take_integer(std::string_view& tuple, int length, Cell& cell, std::string& scratch) {
  const int size = std::abs(length);
  std::uint64_t magnitude = 0;
  if (size > 8 || !take_word(tuple, size, magnitude)) return false;
  const bool negative = length < 0;
  if (negative) magnitude ^= ~std::uint64_t{0} >> (64 - (8 * size));
  if (magnitude < kSignBit || (negative && magnitude == kSignBit)) {
    cell = {Cell::Kind::kInteger, static_cast<std::int64_t>(negative ? 0 - magnitude : magnitude)};
  } else {
    scratch = fmt::format("{}{}", negative ? "-" : "", magnitude);
    cell = {.kind = Cell::Kind::kJson, .text = scratch};
  }
  return true;
}

// SQLite lets anyone put any value in any column. One that is out of place must not pass for a
// value of the column's type, so it goes in an array.
void append_stored(std::string& out, const Column& column, Cell cell) {
  if (cell.kind == Cell::Kind::kText && !edn::is_utf8(cell.text)) {
    cell.kind = Cell::Kind::kBytes;
  }
  if (cell.kind == Cell::Kind::kText && column.any_json && is_json(cell.text)) {
    cell.kind = Cell::Kind::kJson;
  }
  const bool misplaced = cell.kind != Cell::Kind::kNull &&
                         (cell.kind == Cell::Kind::kBytes) != (column.type == Type::kBytes);
  if (misplaced) out += '[';
  append_json(out, cell);
  if (misplaced) out += ']';
}

std::string key_text(std::string_view packed) {
  constexpr std::size_t kLongest = 200;
  std::string out = "[";
  std::string scratch;
  for (Cell cell; unpack(packed, cell, scratch);) {
    if (out.size() > 1) out += ',';
    append_json(out, cell);
  }
  const std::size_t kept = edn::utf8_start(out, kLongest).size();
  return kept < out.size() ? out.substr(0, kept) + "...]" : out + ']';
}

}  // namespace

bool unpack(std::string_view& tuple, Cell& cell, std::string& scratch) {
  if (tuple.empty()) return false;
  const auto code = static_cast<std::uint8_t>(tuple.front());
  tuple.remove_prefix(1);
  switch (code) {
    case kNullCode:
      cell = {};
      return true;
    case kJsonCode:
    case kStringCode:
      cell.kind = code == kJsonCode ? Cell::Kind::kJson : Cell::Kind::kText;
      return take_text(tuple, cell.text, scratch);
    case kDoubleCode: {
      std::uint64_t bits = 0;
      if (!take_word(tuple, sizeof bits, bits)) return false;
      bits = (bits & kSignBit) != 0 ? bits ^ kSignBit : ~bits;
      cell = {.kind = Cell::Kind::kDouble, .number = std::bit_cast<double>(bits)};
      return true;
    }
    case kFalseCode:
    case kTrueCode:
      cell = {Cell::Kind::kBoolean, code - kFalseCode};
      return true;
    default:
      return take_integer(tuple, code - kZeroCode, cell, scratch);
  }
}

void append_json(std::string& out, const Cell& cell) {
  switch (cell.kind) {
    case Cell::Kind::kNull:
      out += "null";
      break;
    case Cell::Kind::kBoolean:
      out += cell.integer != 0 ? "true" : "false";
      break;
    case Cell::Kind::kInteger:
      out += std::to_string(cell.integer);
      break;
    case Cell::Kind::kDouble:
      if (std::isfinite(cell.number)) return edn::append_double(out, cell.number);
      return edn::append_quoted(out, edn::non_finite_name(cell.number));
    case Cell::Kind::kText:
      return edn::append_quoted(out, cell.text);
    case Cell::Kind::kBytes:
      return edn::append_quoted(out, absl::Base64Escape({cell.text.data(), cell.text.size()}));
    case Cell::Kind::kJson:
      out += cell.text;
      break;
  }
}

void append_document(std::string& out, const Table& table, std::span<const Cell> cells) {
  out += '{';
  std::string_view separator;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const Column& column = table.columns[i];
    if (!column.property || (cells[i].kind == Cell::Kind::kNull && !column.shows_null)) continue;
    out += std::exchange(separator, ",");
    edn::append_quoted(out, *column.property);
    out += ':';
    append_stored(out, column, cells[i]);
  }
  out += '}';
}

std::unexpected<Error> refuse(const Table& table, std::string_view packed_key,
                              std::span<const Column> columns, std::string why) {
  std::string place = fmt::format("table {}, key {}", shown(table.name.name), key_text(packed_key));
  for (const Column& column : columns) place += ", column " + shown(column.name);
  return fail(Code::kConflict, std::move(why), std::move(place));
}

}  // namespace varve::connectors
