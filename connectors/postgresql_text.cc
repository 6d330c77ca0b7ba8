#include "connectors/postgresql_text.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "base/parse_number.h"
#include "edn/syntax.h"

namespace varve::connectors {
namespace {

// Why a value cannot be written; empty if it was.
using Objection = std::string_view;

constexpr std::size_t kFractionDigits = 6;

template <typename Number>
void append_number(std::string& out, Number number) {
  std::array<char, 32> digits;
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

// Takes text of this shape off the front, where 9 is any digit and f any hex digit.
bool take_shape(std::string_view& text, std::string_view shape) {
  const auto matches = [](char c, char wanted) {
    if (wanted == 'f') return absl::ascii_isxdigit(c);
    return wanted == '9' ? edn::is_digit(c) : absl::ascii_toupper(c) == wanted;
  };
  if (!std::ranges::equal(text.substr(0, shape.size()), shape, matches)) return false;
  text.remove_prefix(shape.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, edn::is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

Objection append_escaped(std::string& out, std::string_view text) {
  const auto is_special = [](char c) { return static_cast<unsigned char>(c) <= '\r' || c == '\\'; };
  for (const char* at = text.begin();; ++at) {
    const char* const plain = std::exchange(at, std::find_if(at, text.end(), is_special));
    out.append(plain, at);
    if (at == text.end()) return {};
    if (*at == '\0') return "text in PostgreSQL cannot hold NUL";
    out += '\\';
    out += *at == '\t' ? 't' : *at == '\n' ? 'n' : *at == '\r' ? 'r' : *at;
  }
}

Objection append_float(std::string& out, double number, Type type) {
  if (!std::isfinite(number)) {
    out += std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
    return {};
  }
  const std::size_t start = out.size();
  if (type == Type::kDouble) {
    append_number(out, number);
    return {};
  }
  append_number(out, static_cast<float>(number));
  if (parse_number<double>(std::string_view(out).substr(start)) == number) return {};
  return "type real would round the number";
}

// PostgreSQL would also take words such as "now", and round what is finer than it keeps. It has no
// year 0: the year before 1 is 1 BC.
Objection append_instant(std::string& out, std::string_view text, const Column& column) {
  constexpr Objection kMalformed = "the value is not a date or time of RFC 3339";
  const bool negative = take_shape(text, "-");
  const std::string_view digits = take_digits(text);
  const std::string_view after_year = text;
  if (digits.size() < 4 || !take_shape(text, "-99-99")) return kMalformed;
  std::string_view fraction;
  std::string_view zone;
  if (column.type == Type::kDate) {
    if (!text.empty()) return "a date cannot hold a time of day";
  } else {
    if (!take_shape(text, "T99:99:99")) return kMalformed;
    if (take_shape(text, ".")) fraction = take_digits(text);
    zone = text;
    const bool has_offset = column.type == Type::kTimestamptz &&
                            (take_shape(text, "+99:99") || take_shape(text, "-99:99"));
    if (!(has_offset || take_shape(text, "Z")) || !text.empty()) return kMalformed;
    if (!column.is_clock && fraction.find_first_not_of('0', kFractionDigits) != fraction.npos) {
      return "PostgreSQL keeps nothing finer than a microsecond";
    }
  }
  const std::optional<std::int32_t> year = parse_number<std::int32_t>(digits);
  if (!year) return "the year is out of range";
  const bool before_christ = negative || *year == 0;
  out += before_christ ? fmt::format("{:04}", std::int64_t{*year} + 1) : std::string(digits);
  out.append(after_year.substr(0, std::string_view("-99-99T99:99:99").size()));
  if (!fraction.empty()) out.append(1, '.').append(fraction.substr(0, kFractionDigits));
  out.append(zone).append(before_christ ? " BC" : "");
  return {};
}

// As PostgreSQL would print it again.
bool is_plain_time(std::string_view text) {
  if (!take_shape(text, "99:99:") || text.starts_with('6') || !take_shape(text, "99")) return false;
  if (!take_shape(text, ".")) return text.empty();
  const std::string_view fraction = take_digits(text);
  return text.empty() && !fraction.empty() && fraction.size() <= kFractionDigits &&
         !fraction.ends_with('0');
}

Objection append_cell(std::string& out, Cell cell, const Column& column) {
  if (cell.kind == Cell::Kind::kNull) {
    out += "\\N";
    return {};
  }
  switch (column.type) {
    case Type::kBoolean:
    case Type::kSmallint:
    case Type::kInteger:
    case Type::kBigint:
      append_number(out, cell.integer);
      return {};
    case Type::kReal:
    case Type::kDouble:
      return append_float(out, cell.number, column.type);
    case Type::kTimestamptz:
    case Type::kTimestamp:
    case Type::kDate:
      return append_instant(out, cell.text, column);
    case Type::kTime:
      if (is_plain_time(cell.text)) return append_escaped(out, cell.text);
      return "a time must be HH:MM:SS, with any fraction in up to six digits and no trailing zero";
    case Type::kUuid:
      if (std::string_view rest = cell.text;
          take_shape(rest, "ffffffff-ffff-ffff-ffff-ffffffffffff") && rest.empty()) {
        return append_escaped(out, cell.text);
      }
      return "the value is not a uuid";
    case Type::kBytes:
      out.append("\\\\x").append(edn::to_hex(cell.text));
      return {};
    default:
      return append_escaped(out, cell.text);
  }
}

// As edn::format_instant writes it, or a date alone.
std::optional<std::string> instant_of(std::string_view text) {
  const bool before_christ = text.ends_with(" BC");
  const std::optional<std::int32_t> year = parse_number<std::int32_t>(take_digits(text));
  const std::string_view rest = text;
  if (!year || !take_shape(text, "-99-99")) return std::nullopt;
  std::string out = fmt::format("{}{:04}{}", before_christ && *year > 1 ? "-" : "",
                                *year - (before_christ ? 1 : 0), rest.substr(0, 6));
  if (!take_shape(text, " 99:99:99")) return out;
  const std::string_view fraction = take_shape(text, ".") ? take_digits(text) : "";
  return fmt::format("{}T{}.{:0<3}Z", out, rest.substr(7, 8), fraction);
}

}  // namespace

Status Lines::add(const Row& row) {
  const std::span<const Cell> cells = row.cells();
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const Objection objection = append_cell(text_, cells[i], row.table().columns[i]);
    if (!objection.empty()) return row.refuse(i, objection);
    text_ += i + 1 < cells.size() ? '\t' : '\n';
  }
  starts_.push_back(text_.size());
  keys_.emplace_back(row.packed_key());
  return {};
}

void Lines::clear() {
  text_.clear();
  starts_.resize(1);
  keys_.clear();
}

std::string_view Lines::text(std::size_t begin, std::size_t end) const {
  return std::string_view(text_).substr(starts_[begin], starts_[end] - starts_[begin]);
}

std::vector<std::string> Lines::arrays(std::size_t begin, std::size_t end) const {
  std::vector<std::string> arrays;
  const std::string_view lines = text(begin, end);
  std::size_t column = 0;
  for (const char* at = lines.begin(); at != lines.end(); column = *at++ == '\t' ? column + 1 : 0) {
    std::string& array = column < arrays.size() ? arrays[column] : arrays.emplace_back();
    array += array.empty() ? '{' : ',';
    if (at[0] == '\\' && at[1] == 'N') {
      array += "NULL";
      at += 2;
      continue;
    }
    array += '"';
    for (; *at != '\t' && *at != '\n'; ++at) {
      char c = *at;
      if (c == '\\') {
        ++at;
        c = *at == 't' ? '\t' : *at == 'n' ? '\n' : *at == 'r' ? '\r' : *at;
      }
      if (c == '"' || c == '\\') array += '\\';
      array += c;
    }
    array += '"';
  }
  for (std::string& array : arrays) array += '}';
  return arrays;
}

Cell read_postgresql_text(std::string_view text, Type type, std::string& scratch) {
  switch (type) {
    case Type::kBoolean:
      if (text == "t" || text == "f") return {Cell::Kind::kBoolean, text == "t" ? 1 : 0};
      break;
    case Type::kSmallint:
    case Type::kInteger:
    case Type::kBigint:
      if (const auto n = parse_number<std::int64_t>(text)) return {Cell::Kind::kInteger, *n};
      break;
    case Type::kReal:
    case Type::kDouble:
      if (const auto n = parse_number<double>(text)) {
        return {.kind = Cell::Kind::kDouble, .number = *n};
      }
      break;
    case Type::kTimestamptz:
    case Type::kTimestamp:
    case Type::kDate:
      if (auto instant = instant_of(text)) text = scratch = *std::move(instant);
      break;
    case Type::kBytes:
      if (auto bytes = text.starts_with("\\x") ? edn::from_hex(text.substr(2)) : std::nullopt) {
        return {.kind = Cell::Kind::kBytes, .text = scratch = *std::move(bytes)};
      }
      break;
    default:
      break;
  }
  return {.kind = Cell::Kind::kText, .text = text};
}

}  // namespace varve::connectors
