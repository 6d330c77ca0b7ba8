#include "transfer/files/converter.h"

#include <algorithm>
#include <cmath>

#include "edn/syntax.h"
#include "model/decimal.h"
#include "model/tuple.h"

namespace varve::transfer::files {
namespace {

bool holds_json(const ColumnType& type) {
  return type.sql_type == "jsonb" || type.sql_type == "json";
}

// NaN or an infinity, which the parser reads though JSON has neither.
bool is_non_finite(const Cell& cell) {
  return cell.kind == Cell::Kind::kNumber && !edn::is_digit(cell.text.back());
}

std::optional<ValueView> truth_value(std::string_view text) {
  const auto is = [&](std::string_view word) { return equals_ignoring_case(text, word); };
  if (is("true") || is("t") || is("yes") || is("y") || is("1")) return ValueView::boolean(true);
  if (is("false") || is("f") || is("no") || is("n") || is("0")) return ValueView::boolean(false);
  return std::nullopt;
}

std::optional<ValueView> instant_value(const Reading& reading, std::string_view text) {
  std::optional<Date> date = read_date(text, reading.date_order);
  if (!date && text.size() == 8 && std::ranges::all_of(text, edn::is_digit)) {
    date = read_date(std::string(text).insert(6, "-").insert(4, "-"), reading.date_order);
  }
  if (PlainNumber days; !date && reading.forced && days.read(text, '.') && days.is_day_count()) {
    constexpr int kEpochDay = 25'569;
    return ValueView::instant((days.unscaled - kEpochDay) * kMillisPerDay);
  }
  if (!date || ((date->traits & Date::kFiner) != 0 && !reading.forced)) return std::nullopt;
  if (reading.type.sql_type == "date" && date->instant % kMillisPerDay != 0) return std::nullopt;
  return ValueView::instant(date->instant);
}

std::optional<ValueView> keyword_value(std::string_view text) {
  if (text.starts_with(':')) text.remove_prefix(1);
  return edn::is_keyword_name(text) ? std::optional(ValueView::keyword(text)) : std::nullopt;
}

// Converts the cells from `row` on that are written in the usual way, and returns the first other.
[[gnu::flatten]] std::size_t convert_plain(const Reading& reading, std::span<const Cell> cells,
                                           std::size_t row, std::span<std::int64_t> words,
                                           std::string& heap) {
  const auto pass = [&](auto convert) {
    while (row < cells.size() && convert(cells[row].text, words[row])) ++row;
    return row;
  };
  if (reading.type.many || holds_json(reading.type)) return row;
  const char mark = reading.decimal_mark;
  switch (reading.type.type) {
    case ValueType::kLong:
      return pass([&](std::string_view text, std::int64_t& word) {
        PlainNumber n;
        if (!n.read(text, mark) || n.scale != 0) return false;
        word = n.negative ? -n.unscaled : n.unscaled;
        return true;
      });
    case ValueType::kBigdec:
      return pass([&](std::string_view text, std::int64_t& word) {
        PlainNumber n;
        if (!n.read(text, mark)) return false;
        const std::size_t start = heap.size();
        Decimal::append_stored(
            heap, n.negative, {n.digits.data(), static_cast<std::size_t>(n.whole_digits + n.scale)},
            n.scale);
        word = Column::text_word(start, heap.size() - start);
        return true;
      });
    case ValueType::kInstant:
      return pass([](std::string_view text, std::int64_t& word) {
        const std::optional<Millis> day = read_iso_day(text);
        if (day) word = *day;
        return day.has_value();
      });
    case ValueType::kString:
      return pass([&](std::string_view text, std::int64_t& word) {
        if (text.empty() || text.front() == '\'') return false;
        word = Column::text_word(heap.size(), text.size());
        heap += text;
        return true;
      });
    default:
      return row;
  }
}

}  // namespace

std::optional<std::size_t> Converter::convert(const Reading& reading, std::span<const Cell> cells,
                                              Column& out) {
  const ValueType type = reading.type.many ? ValueType::kTuple : reading.type.type;
  std::vector<ValueType> types;
  std::vector<std::int64_t> words(cells.size());
  std::string heap;
  if (is_text(type)) {
    std::size_t bytes = 0;
    for (const Cell& cell : cells) bytes += cell.text.size();
    heap.reserve(bytes);
  }
  for (std::size_t row = 0; (row = convert_plain(reading, cells, row, words, heap)) < cells.size();
       ++row) {
    const std::optional<ValueView> found = value(reading, cells[row]);
    if (!found) return row;
    if (found->is_nil()) {
      types.resize(cells.size(), type);
      types[row] = ValueType::kNil;
    } else if (is_text(type)) {
      words[row] = Column::text_word(heap.size(), found->text().size());
      heap += found->text();
    } else {
      words[row] = found->word();
    }
  }
  out = Column(type, std::move(types), std::move(words), std::move(heap));
  return std::nullopt;
}

std::optional<ValueView> Converter::value(const Reading& reading, Cell cell) {
  const ColumnType& type = reading.type;
  if (cell.absent() || type.type == ValueType::kNil) return ValueView();
  const std::optional<ValueView> found =
      type.many ? set(reading, unpadded(cell.text)) : scalar(reading, cell);
  if (found) return found;
  const std::string_view word = unpadded(cell.text);
  if (word.empty() || equals_ignoring_case(word, "nan") ||
      (reading.null_words && is_null_word(word)))
    return ValueView();
  return std::nullopt;
}

std::optional<ValueView> Converter::scalar(const Reading& reading, Cell cell) {
  if (reading.type.type == ValueType::kString) return text(reading, cell);
  cell.text = unpadded(cell.text);
  switch (reading.type.type) {
    case ValueType::kBoolean:
      return truth_value(cell.text);
    case ValueType::kInstant:
      return instant_value(reading, cell.text);
    case ValueType::kUuid:
      return held(ValueType::kUuid, edn::parse_uuid(cell.text));
    case ValueType::kKeyword:
      return keyword_value(cell.text);
    case ValueType::kBytes:
      return held(ValueType::kBytes,
                  edn::from_hex(cell.text.substr(cell.text.starts_with("\\x") ? 2 : 0)));
    case ValueType::kTuple:
      return tuple(cell.text);
    default:
      return number(reading, cell);
  }
}

std::optional<ValueView> Converter::text(const Reading& reading, Cell cell) {
  if (reading.rearm && !cell.from_json() && is_disarmed(cell.text)) cell.text.remove_prefix(1);
  if (holds_json(reading.type) && cell.kind != Cell::Kind::kNested) {
    // Export writes JSON that it cannot embed as a string, so a string may be JSON already.
    const bool valid = json_.parse_value(cell.text);
    if (!valid && !cell.from_json()) return std::nullopt;
    if (!valid || is_non_finite(json_.cells()[0])) {
      held_.clear();
      edn::append_quoted(held_, cell.text);
      return ValueView::string(held_);
    }
  }
  return ValueView::string(cell.text);
}

std::optional<ValueView> Converter::number(const Reading& reading, Cell cell) {
  const ValueType type = reading.type.type;
  if (type == ValueType::kDouble && equals_ignoring_case(cell.text, "nan"))
    return ValueView::real(NAN);
  Number& n = number_;
  if (!n.read(cell.text, cell.kind == Cell::Kind::kNumber ? '.' : reading.decimal_mark))
    return std::nullopt;
  const unsigned lossy = Number::kCode | (type == ValueType::kDouble ? Number::kBeyondDouble : 0);
  if (!reading.forced &&
      ((n.traits & lossy) != 0 || (!n.currency.empty() && n.currency != reading.currency)))
    return std::nullopt;
  if (type == ValueType::kDouble) return ValueView::real(n.to_double());
  if ((n.traits & Number::kInfinite) != 0) return std::nullopt;
  if (type == ValueType::kBigdec) return decimal(type, n.negative, n.digits, n.scale);
  if (type == ValueType::kBigint) {
    const std::optional<std::string_view> whole = n.whole();
    return whole ? std::optional(decimal(type, n.negative, *whole, 0)) : std::nullopt;
  }
  const std::optional<std::int64_t> whole = n.to_long();
  if (!whole || (type == ValueType::kRef && *whole < 0)) return std::nullopt;
  return ValueView(type, *whole);
}

std::optional<ValueView> Converter::set(const Reading& reading, std::string_view array) {
  const auto cells = items_of(array);
  if (!cells) return std::nullopt;
  Reading of_item = reading;
  of_item.decimal_mark = '.';
  std::vector<Value> items;
  for (const auto& [item_text, kind] : *cells) {
    if (kind == Cell::Kind::kAbsent) continue;
    const std::optional<ValueView> item = scalar(of_item, {item_text, kind});
    if (!item) return std::nullopt;
    items.emplace_back(*item);
  }
  std::ranges::sort(items, {}, &Value::view);
  items.erase(std::ranges::unique(items, {}, &Value::view).begin(), items.end());
  return items.empty() ? ValueView() : held_tuple(items);
}

// Nothing declares the types of a tuple's items, so each goes by how it is written.
std::optional<ValueView> Converter::tuple(std::string_view array) {
  const auto cells = items_of(array);
  if (!cells) return std::nullopt;
  std::vector<Value> items;
  for (const auto& [item_text, kind] : *cells) {
    Reading reading{.type = {.type = ValueType::kString}};
    if (kind == Cell::Kind::kBoolean) reading.type.type = ValueType::kBoolean;
    if (kind == Cell::Kind::kNested) reading.type.type = ValueType::kTuple;
    if (kind == Cell::Kind::kNumber)
      reading.type.type = item_text.contains('.') ? ValueType::kBigdec : ValueType::kLong;
    const std::optional<ValueView> item = value(reading, {item_text, kind});
    if (!item) return std::nullopt;
    items.emplace_back(*item);
  }
  return held_tuple(items);
}

std::optional<std::vector<std::pair<std::string, Cell::Kind>>> Converter::items_of(
    std::string_view array) {
  if (!array.starts_with('[') || !json_.parse(array)) return std::nullopt;
  std::vector<std::pair<std::string, Cell::Kind>> items;
  for (const Cell& cell : json_.cells()) items.emplace_back(cell.text, cell.kind);
  return items;
}

std::optional<ValueView> Converter::held(ValueType type, std::optional<std::string> bytes) {
  if (!bytes) return std::nullopt;
  held_ = *std::move(bytes);
  return ValueView(type, held_);
}

ValueView Converter::held_tuple(const std::vector<Value>& items) {
  held_ = tuple_of_values(items).view().text();
  return {ValueType::kTuple, held_};
}

ValueView Converter::decimal(ValueType type, bool negative, std::string_view digits, int scale) {
  held_.clear();
  Decimal::append_stored(held_, negative, digits, scale);
  return {type, held_};
}

}  // namespace varve::transfer::files
