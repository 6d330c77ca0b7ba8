#include "transfer/import/foreign_cell.h"

#include <algorithm>
#include <cmath>

#include "base/parse_number.h"
#include "edn/instant.h"
#include "edn/syntax.h"
#include "model/convert.h"
#include "model/decimal.h"

namespace varve::transfer {
namespace foreign {
namespace {

using Kind = ForeignCell::Kind;

Fit keep(ValueView value, Column& out, bool exact = true) {
  out.push_back(value);
  return exact ? Fit::kExact : Fit::kRounded;
}

// A number in its shortest spelling, which `room` then holds; anything else as it is.
std::string_view spelling(const ForeignCell& cell, std::string& room) {
  if (cell.kind == Kind::kInteger) return room = std::to_string(cell.integer);
  if (cell.kind != Kind::kReal) return cell.bytes;
  if (!std::isfinite(cell.real)) return edn::non_finite_name(cell.real);
  edn::append_double(room, cell.real);
  return room;
}

Fit read_boolean(std::string_view text, Column& out) {
  const bool yes = text == "1" || text == "t" || text == "true";
  if (!yes && text != "0" && text != "f" && text != "false") return Fit::kNone;
  return keep(ValueView::boolean(yes), out);
}

Fit read_long(std::string_view text, ValueType type, Column& out) {
  std::optional<std::int64_t> number = parse_number<std::int64_t>(text);
  if (!number) {
    if (const auto decimal = Decimal::parse(text)) number = decimal->to_long();
  }
  return number ? keep({type, *number}, out) : Fit::kNone;
}

Fit read_double(std::string_view text, Column& out) {
  const std::optional<double> number = parse_number<double>(text);
  if (!number) return Fit::kNone;
  constexpr std::size_t kSafeDigits = 15;
  if (text.size() <= kSafeDigits) return keep(ValueView::real(*number), out);
  std::string shortest;
  const auto kept = Decimal::parse(spelling({Kind::kReal, 0, *number}, shortest));
  const auto given = Decimal::parse(text);
  return keep(ValueView::real(*number), out, kept && given && *kept == *given);
}

Fit read_decimal(std::string_view text, const CellReading& reading, Column& out) {
  Result<Decimal> number = Decimal::parse(text);
  if (!number) return Fit::kNone;
  if (reading.type.type == ValueType::kBigint) {
    const Value whole = number->to_bigint();
    return Decimal::of(whole) == *number ? keep(whole, out) : Fit::kNone;
  }
  // A sum has the greater scale of its terms.
  if (reading.scale > 0) {
    if (const auto zero = Decimal::parse("0." + std::string(reading.scale, '0'))) {
      number = number->plus(*zero);
    }
  }
  return number ? keep(number->to_bigdec(), out) : Fit::kNone;
}

bool has_microseconds(std::string_view time) {
  const std::size_t point = time.find('.');
  if (point == std::string_view::npos) return false;
  std::string_view digits = time.substr(point + 1);
  digits = digits.substr(0, digits.find_first_not_of("0123456789"));
  return digits.find_first_not_of('0', 3) != std::string_view::npos;
}

Fit read_instant(std::string_view text, bool whole_days, Column& out) {
  constexpr Millis kDay = 86'400'000;
  constexpr std::size_t kDateLength = 10;
  const auto instant = text.size() < kDateLength ? std::nullopt : edn::parse_instant(text);
  if (!instant || (whole_days && *instant % kDay != 0)) return Fit::kNone;
  return keep(ValueView::instant(*instant), out, !has_microseconds(text));
}

Fit read_bytes(Kind kind, std::string_view text, Column& out) {
  if (kind != Kind::kLiteral || !text.starts_with("\\x")) {
    return keep({ValueType::kBytes, text}, out);
  }
  const auto bytes = edn::from_hex(text.substr(2));
  return bytes ? keep({ValueType::kBytes, *bytes}, out) : Fit::kNone;
}

Fit read_uuid(Kind kind, std::string_view text, Column& out) {
  constexpr std::size_t kUuidBytes = 16;
  if (kind == Kind::kBlob) {
    return text.size() == kUuidBytes ? keep({ValueType::kUuid, text}, out) : Fit::kNone;
  }
  const auto bytes = edn::parse_uuid(text);
  return bytes ? keep({ValueType::kUuid, *bytes}, out) : Fit::kNone;
}

Fit read_text(std::string_view text, ValueType type, Column& out) {
  if (type == ValueType::kKeyword && text.starts_with(':')) text.remove_prefix(1);
  if (type == ValueType::kKeyword && text.empty()) return Fit::kNone;
  return edn::is_utf8(text) ? keep({type, text}, out) : Fit::kNone;
}

Fit read(const ForeignCell& cell, const CellReading& reading, Column& out) {
  using enum ValueType;
  const ValueType type = reading.type.type;
  if (cell.kind == Kind::kNull) return keep({}, out);
  if (reading.type.many) return Fit::kNone;
  if (cell.kind == Kind::kInteger && type == kLong) return keep({kLong, cell.integer}, out);
  if (cell.kind == Kind::kReal && type == kDouble) return keep(ValueView::real(cell.real), out);
  std::string room;
  const std::string_view text = spelling(cell, room);
  if (type == kBytes) return read_bytes(cell.kind, text, out);
  if (type == kUuid) return read_uuid(cell.kind, text, out);
  if (cell.kind == Kind::kBlob && !reading.parses_text) return Fit::kNone;
  if (type == kString || type == kKeyword) return read_text(text, type, out);
  if (type == kInstant) return read_instant(text, reading.type.sql_type == "date", out);
  if (type == kBoolean) return read_boolean(text, out);
  if (!reading.parses_text && cell.kind == Kind::kText) return Fit::kNone;
  if (!reading.parses_text && cell.kind == Kind::kReal && type == kLong) return Fit::kNone;
  if (type == kLong || type == kRef) return read_long(text, type, out);
  if (type == kDouble) return read_double(text, out);
  return type == kBigint || type == kBigdec ? read_decimal(text, reading, out) : Fit::kNone;
}

}  // namespace
}  // namespace foreign

Fit read_cell(const ForeignCell& cell, const CellReading& reading, Column& out) {
  return foreign::read(cell, reading, out);
}

std::string show_cell(const ForeignCell& cell) {
  std::string room;
  const std::string_view text = foreign::spelling(cell, room);
  if (cell.kind == ForeignCell::Kind::kInteger || cell.kind == ForeignCell::Kind::kReal) {
    return std::string(text);
  }
  const bool is_text = edn::is_utf8(text);
  return excerpt({is_text ? ValueType::kString : ValueType::kBytes, text});
}

}  // namespace varve::transfer
