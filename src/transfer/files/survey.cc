#include "transfer/files/survey.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/parse_number.h"
#include "edn/syntax.h"
#include "transfer/files/dates.h"

namespace varve::transfer::files {
namespace {

// So many values are tried in all ways even in a text column, to tell if it narrowly missed a type.
constexpr std::uint64_t kValuesExamined = 32;
constexpr std::size_t kLongestNullWord = 4;
constexpr std::size_t kUuidLength = 36;

unsigned ways_of(const ColumnType& type) {
  if (type.many) return way::kJson;
  switch (type.type) {
    case ValueType::kLong:
    case ValueType::kDouble:
    case ValueType::kBigint:
    case ValueType::kBigdec:
      return way::kNumber;
    case ValueType::kInstant:
      return way::kDate;
    case ValueType::kBoolean:
      return way::kBoolean;
    case ValueType::kUuid:
      return way::kUuid;
    default:
      return 0;
  }
}

bool ascend_as_longs(std::span<const Cell> cells) {
  std::optional<std::int64_t> last;
  for (const Cell& cell : cells) {
    const std::optional<std::int64_t> n = parse_number<std::int64_t>(cell.text);
    if (cell.kind != Cell::Kind::kNumber || !n || (last && *last >= *n)) return false;
    last = n;
  }
  return true;
}

bool are_distinct_strings(std::span<const Cell> cells) {
  std::vector<std::string_view> texts;
  for (const Cell& cell : cells) {
    if (cell.kind != Cell::Kind::kString) return false;
    texts.push_back(cell.text);
  }
  std::ranges::sort(texts);
  return std::ranges::adjacent_find(texts) == texts.end();
}

// Of a text that is a number: whether it is like 192.168.100.200 or 555 123 456.
bool is_dialled(std::string_view text) {
  if (!edn::is_digit(text.front()) || !edn::is_digit(text.back())) return false;
  if (text.size() == std::string_view("555 123 456").size() && std::ranges::count(text, ' ') == 2)
    return text[3] == ' ' && text[7] == ' ';
  const auto is_octet = [](auto part) {
    return part.size() < 3 || (part.size() == 3 && std::string_view(part) <= "255");
  };
  return std::ranges::count(text, '.') == 3 &&
         std::ranges::all_of(std::views::split(text, '.'), is_octet);
}

}  // namespace

void Example::offer(std::string_view cell, std::uint64_t at) {
  constexpr std::size_t kKept = 200;
  if (line != 0) return;
  text = edn::utf8_start(cell, kKept);
  line = at;
}

Survey::Survey(const SurveyRules& rules, std::optional<ColumnType> type)
    : declared(std::move(type)),
      ways(declared ? rules.ways & ways_of(*declared) : rules.ways),
      rules_(rules) {}

void Survey::add(std::span<const Cell> cells, std::span<const std::uint64_t> lines) {
  for (std::size_t row = 0; row < cells.size(); ++row) {
    present += cells[row].absent() ? 0 : 1;
    if (cells[row].text.size() <= longest) continue;
    longest = cells[row].text.size();
    longest_line = lines[row];
  }
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (examined >= kValuesExamined) row = add_quickly(cells, row);
    if (row < cells.size() && !cells[row].absent()) add_slowly(cells[row], lines[row]);
  }
}

// Passes the cells from `row` on that can teach nothing new, and returns the first that may.
[[gnu::flatten]] std::size_t Survey::add_quickly(std::span<const Cell> cells, std::size_t row) {
  const auto pass = [&](auto is_ordinary) {
    std::uint64_t passed = 0;
    unsigned passed_kinds = 0;
    for (; row < cells.size(); ++row) {
      const Cell& cell = cells[row];
      if (cell.absent()) continue;
      if (!is_ordinary(cell)) break;
      passed_kinds |= kind_bit(cell.kind);
      ++passed;
    }
    values += passed;
    kinds |= passed_kinds;
    return row;
  };
  if (ways == 0) {
    return pass([&](const Cell& cell) {
      const std::string_view text = cell.text;
      if (text.empty() || text.front() == '\'' || cell.kind == Cell::Kind::kNested) return false;
      if (text.size() > kLongestNullWord || text.size() == 1 || null_word) return true;
      return (text.front() | 0x20) != 'n' && text.front() != '\\' && text.front() != '#';
    });
  }
  if ((ways & ~way::kNumber) == 0 && unbracketed) {
    const char mark = ways == way::kComma ? ',' : '.';
    const unsigned traits = number_traits[mark == ',' ? 1 : 0];
    return pass([&](const Cell& cell) {
      PlainNumber number;
      if (!number.read(cell.text, mark)) return false;
      if (number.scale == 0) return true;
      if (ways == way::kNumber) {
        return (traits & Number::kFraction) != 0 && number.scale == 3 && number.whole_digits <= 3 &&
               number.unscaled >= 1000;
      }
      const bool point_zero = number.scale == 1 && cell.text.back() == '0';
      return (traits & (point_zero ? Number::kMarked : Number::kFraction)) != 0;
    });
  }
  if ((ways & ~way::kDate) == 0)
    return pass([](const Cell& cell) { return read_iso_day(cell.text).has_value(); });
  return row;
}

void Survey::add_slowly(Cell cell, std::uint64_t line) {
  if (rules_.rearm && !cell.from_json() && is_disarmed(cell.text)) disarmed.offer(cell.text, line);
  const std::string_view text = unpadded(cell.text);
  if (text.empty()) return empty_string.offer(text, line);
  if (equals_ignoring_case(text, "nan")) return nan.offer(text, line);
  if (rules_.null_words && is_null_word(text)) return null_word.offer(text, line);
  ++values;
  kinds |= kind_bit(cell.kind);
  cell.text = text;
  const bool examining = examined < kValuesExamined;
  const unsigned fitting =
      fit(cell, line, examining && !declared ? rules_.ways & (ways | ~way::kJson) : ways);
  if (examining) {
    ++examined;
    if (PlainNumber plain; plain.read(text, '.') && plain.is_day_count()) ++day_counts;
    strangers += fitting == 0 ? 1 : 0;
    if (fitting == 0) stranger.offer(text, line);
  }
  if ((ways & fitting) == 0) misfit.offer(text, line);
  if ((ways & fitting) != 0 || !declared) ways &= fitting;
}

unsigned Survey::fit(Cell cell, std::uint64_t line, unsigned tried) {
  const std::string_view text = cell.text;
  if (text.front() == '[' || text.front() == '{')
    return (tried & way::kJson) != 0 && fit_json(cell, line) ? way::kJson : 0;
  if (equals_ignoring_case(text, "true") || equals_ignoring_case(text, "false"))
    return tried & way::kBoolean;
  if ((tried & way::kUuid) != 0 && text.size() == kUuidLength && edn::parse_uuid(text))
    return way::kUuid;
  const unsigned as_number = fit_number(cell, line, tried);
  return as_number != 0 ? as_number : fit_date(text, line, tried);
}

unsigned Survey::fit_number(Cell cell, std::uint64_t line, unsigned tried) {
  unsigned fitting = 0;
  for (const char mark : {'.', ','}) {
    if ((tried & way::of(mark)) == 0) continue;
    if (!number_.read(cell.text, cell.kind == Cell::Kind::kNumber ? '.' : mark)) continue;
    number_traits[mark == ',' ? 1 : 0] |= number_.traits;
    if ((number_.traits & Number::kCode) != 0 && !declared) continue;
    if ((number_.traits & Number::kFloating) != 0) floating.offer(cell.text, line);
    if (currency.empty()) currency = number_.currency;
    if (!number_.currency.empty() && number_.currency != currency) continue;
    unbracketed = unbracketed || (number_.traits & Number::kAccounting) == 0 ||
                  (number_.traits & Number::kMarked) != 0;
    fitting |= way::of(mark);
  }
  if (fitting == way::kNumber && cell.text.find_first_of(".,") != std::string_view::npos)
    ambiguous.offer(cell.text, line);
  if (fitting != 0 && is_dialled(cell.text)) ++dialled;
  return fitting;
}

unsigned Survey::fit_date(std::string_view text, std::uint64_t line, unsigned tried) {
  unsigned fitting = 0;
  std::optional<Millis> other;
  for (const DateOrder order : {DateOrder::kDmy, DateOrder::kMdy, DateOrder::kYmd}) {
    const std::optional<Date> date =
        (tried & way::of(order)) != 0 ? read_date(text, order) : std::nullopt;
    if (!date) continue;
    date_traits |= date->traits;
    if ((date->traits & Date::kFiner) != 0) finer.offer(text, line);
    if ((date->traits & Date::kOrdered) == 0) return tried & way::kDate;
    if ((date->traits & Date::kUnusual) != 0) {
      unusual_ways |= way::of(order);
    } else if (std::exchange(other, date->instant).value_or(date->instant) != date->instant) {
      ambiguous.offer(text, line);
    }
    fitting |= way::of(order);
  }
  return fitting;
}

bool Survey::fit_json(Cell cell, std::uint64_t line) {
  if (cell.kind == Cell::Kind::kString) return false;
  if (cell.text.front() == '{' && !declared) sets = false;
  if (sets) {
    if (!rules_.json->parse(cell.text)) return false;
    const std::span<const Cell> cells = rules_.json->cells();
    if (!ascend_as_longs(cells)) {
      const bool distinct = are_distinct_strings(cells);
      sets = distinct || declared;
      sorted = sorted && distinct && std::ranges::is_sorted(cells, {}, &Cell::text);
    }
    if (sets) add_items(cells, line);
  }
  // What is kept as JSON text must pass the converter's test, which allows no NaN within it.
  return sets || cell.kind == Cell::Kind::kNested || rules_.json->parse_value(cell.text);
}

void Survey::add_items(std::span<const Cell> cells, std::uint64_t line) {
  if (!items) {
    std::optional<ColumnType> type = declared;
    if (type) type->many = false;
    // Items are JSON, whose decimal mark is the point.
    const unsigned item_ways = (rules_.ways & ~(way::kJson | way::kComma)) | way::kPoint;
    items = std::make_unique<Survey>(SurveyRules{.ways = item_ways, .null_words = false}, type);
  }
  for (const Cell& cell : cells) items->add({&cell, 1}, {&line, 1});
}

}  // namespace varve::transfer::files
