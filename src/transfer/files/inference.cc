#include "transfer/files/inference.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace varve::transfer::files {
namespace {

using Settled = std::expected<void, Doubt>;

unsigned likely_orders(const Survey& survey) {
  const unsigned usual = survey.ways & way::kDate & ~survey.unusual_ways;
  return usual != 0 ? usual : survey.ways & way::kDate;
}

class ColumnJudge {
 public:
  ColumnJudge(const Survey& survey, const Habits& habits, const std::string& name,
              const RecordFile& file)
      : survey_(survey), habits_(habits), name_(name), file_(file) {}

  std::expected<Inference, Doubt> judge() {
    const unsigned ways = survey_.values > 0 ? survey_.ways : 0;
    if ((ways & way::kNumber) != 0) VARVE_TRY(settle_mark());
    if ((ways & way::kDate) != 0) VARVE_TRY(settle_order());
    type() = survey_.declared ? *survey_.declared : inferred_type(ways);
    if (type().many && survey_.items) VARVE_TRY(adopt_items());
    const bool text = type() == ColumnType{ValueType::kString, type().sql_type} &&
                      !type().sql_type.starts_with("json");
    if (text) {
      explain_text();
    } else if (!type().many && type().type != ValueType::kString) {
      explain_values();
    }
    if (survey_.disarmed && type().type == ValueType::kString) {
      note(fmt::format(
          "the apostrophe that keeps {} from being a formula is dropped (--raw keeps it)",
          cite(survey_.disarmed)));
    }
    result_.has_gaps = !text && (type().many || type().type == ValueType::kNil ||
                                 survey_.null_word || survey_.nan || survey_.empty_string);
    result_.unproven = survey_.declared && !text && !vouched_for();
    return std::move(result_);
  }

 private:
  ColumnType& type() { return result_.reading.type; }
  [[nodiscard]] unsigned traits() const {
    return survey_.number_traits[result_.reading.decimal_mark == ',' ? 1 : 0];
  }
  [[nodiscard]] bool only_strings() const { return survey_.kinds == kind_bit(Cell::Kind::kString); }
  [[nodiscard]] std::string cite(const Example& example) const {
    return fmt::format("{} ({})", shown(example.text), file_.where(example.line));
  }
  void note(std::string_view text) { result_.notes.push_back(fmt::format("{}: {}", name_, text)); }

  Settled settle_mark() {
    result_.reading.currency = survey_.currency;
    unsigned marks = survey_.ways & way::kNumber;
    if (marks == way::kNumber && survey_.ambiguous) {
      marks = habits_.ways & way::kNumber;
      // Where commas are decimal marks, semicolons separate fields.
      const bool points = (survey_.number_traits[0] & Number::kGrouped) == 0;
      if (points && habits_.delimiter != ';' && marks != way::kComma) marks = way::kPoint;
      if (!std::has_single_bit(marks)) {
        return std::unexpected(Doubt{
            survey_.ambiguous,
            fmt::format("nothing tells whether {} has a decimal mark or a thousands separator",
                        shown(survey_.ambiguous.text)),
            "name the file's decimal mark with --decimal point or --decimal comma"});
      }
    }
    result_.reading.decimal_mark = marks == way::kComma ? ',' : '.';
    return {};
  }

  Settled settle_order() {
    unsigned orders = likely_orders(survey_);
    if (!std::has_single_bit(orders) && survey_.ambiguous) {
      const unsigned possible = std::exchange(orders, orders & habits_.ways);
      if (!std::has_single_bit(orders)) {
        return std::unexpected(Doubt{
            survey_.ambiguous,
            fmt::format("nothing tells the order of day, month and year in {}",
                        shown(survey_.ambiguous.text)),
            fmt::format("give --date-order {}, or keep it as text with --type {}=string",
                        (possible & way::kYmd) != 0 ? "dmy, mdy or ymd" : "dmy or --date-order mdy",
                        name_)});
      }
    }
    result_.reading.date_order = static_cast<DateOrder>(std::countr_zero(orders / way::kDmy));
    return {};
  }

  [[nodiscard]] ValueType number_type() const {
    const auto has = [&](unsigned trait) { return (traits() & trait) != 0; };
    if (!survey_.unbracketed || survey_.all_dialled()) return ValueType::kString;
    if (only_strings()) {
      // JSON carries exact fractions in strings. Whole numbers in strings are more often codes.
      const bool adorned =
          has(Number::kGrouped | Number::kAccounting | Number::kExponent | Number::kInfinite) ||
          !survey_.currency.empty();
      return has(Number::kMarked) && !adorned ? ValueType::kBigdec : ValueType::kString;
    }
    if (has(Number::kFloating) && !has(Number::kBeyondDouble)) return ValueType::kDouble;
    if (has(Number::kInfinite)) return ValueType::kString;
    if (has(Number::kMarked | Number::kFloating)) return ValueType::kBigdec;
    return has(Number::kBeyondLong) ? ValueType::kBigint : ValueType::kLong;
  }

  [[nodiscard]] ColumnType inferred_type(unsigned ways) const {
    if (survey_.present == 0) return {};
    if (survey_.values == 0 && !survey_.null_word && !survey_.nan) return {ValueType::kString};
    if ((ways & way::kJson) != 0 && survey_.sets) {
      const unsigned mixed = kind_bit(Cell::Kind::kString) | kind_bit(Cell::Kind::kNumber);
      if ((survey_.items->kinds & mixed) != mixed) return {.many = true};
    }
    if ((ways & way::kJson) != 0 || (survey_.kinds & kind_bit(Cell::Kind::kNested)) != 0)
      return {ValueType::kString, "jsonb"};
    if ((ways & way::kNumber) != 0) return {number_type()};
    if ((ways & way::kDate) != 0 && !survey_.finer) {
      return {ValueType::kInstant, (survey_.date_traits & Date::kTimed) != 0 ? "" : "date"};
    }
    if ((ways & way::kBoolean) != 0 && !only_strings()) return {ValueType::kBoolean};
    return {(ways & way::kUuid) != 0 ? ValueType::kUuid : ValueType::kString};
  }

  Settled adopt_items() {
    VARVE_ASSIGN(Inference items, infer(*survey_.items, habits_, name_, file_));
    if (!survey_.declared && items.has_gaps) items = {.reading = {.type = {ValueType::kString}}};
    result_.reading = std::move(items.reading);
    result_.notes = std::move(items.notes);
    type().many = type().type != ValueType::kNil;
    if (survey_.sorted) return {};
    if (survey_.declared) {
      note("the column holds sets, so its arrays lose their order and any repeats");
    } else {
      note(fmt::format("arrays become sets, which have no order (--type {}=json keeps it)", name_));
    }
    return {};
  }

  // Says why a column that looks as if it had a type has none.
  void explain_text() {
    if (survey_.null_word && survey_.null_word.text.size() > 1 &&
        !equals_ignoring_case(survey_.null_word.text, "none")) {
      note(fmt::format("{} is kept as text (--null makes it a missing value)",
                       cite(survey_.null_word)));
    }
    if (survey_.declared || survey_.values == 0) return;
    const Example& odd = survey_.stranger ? survey_.stranger : survey_.misfit;
    Number number;
    if ((survey_.ways & way::kDate) != 0) {
      note(fmt::format(
          "kept as text, since {} is finer than a millisecond (--type {}=instant cuts it)",
          cite(survey_.finer), name_));
    } else if ((survey_.ways & way::kNumber) != 0) {
      note(fmt::format(
          "kept as text, {} (--type {}={} reads them as numbers)",
          only_strings() ? "since its numbers are in quotes" : "though its values may be numbers",
          name_, (traits() & Number::kMarked) != 0 ? "bigdec" : "long"));
    } else if (number.read(odd.text, '.') && (number.traits & Number::kCode) != 0) {
      note(fmt::format("kept as text, since {} is a code that a number would change", cite(odd)));
    } else if (odd && 2 * survey_.strangers < survey_.examined) {
      note(
          fmt::format("kept as text, since {} is unlike the other values (correct it, or give "
                      "--null or --type)",
                      cite(odd)));
    }
  }

  void explain_number_type() {
    const auto names_a_day = [&](std::string_view word) {
      return fmt::format("_{}_", name_).contains(word);
    };
    if (type().type == ValueType::kDouble) {
      note(fmt::format("{} makes it a double (--type {}=bigdec keeps it exact)",
                       cite(survey_.floating), name_));
    } else if ((traits() & (Number::kMarked | Number::kFraction | Number::kExponent)) ==
               Number::kMarked) {
      note(fmt::format("its numbers are whole, though written with .0 (--type {}=long drops that)",
                       name_));
    } else if (survey_.day_counts == survey_.examined &&
               std::ranges::any_of(std::array{"_date_", "day_", "_born_", "_dob_", "_at_", "_on_"},
                                   names_a_day)) {
      note(fmt::format("its numbers may be a spreadsheet's dates (--type {}=date reads them so)",
                       name_));
    }
  }

  void explain_values() {
    const Example& missing =
        survey_.null_word || type().type == ValueType::kDouble ? survey_.null_word : survey_.nan;
    if (missing) note(fmt::format("{} is taken as a missing value", cite(missing)));
    if (survey_.values == 0) return;
    if ((survey_.ways & way::kNumber) != 0) {
      if (!survey_.declared) explain_number_type();
      const bool comma = result_.reading.decimal_mark == ',';
      if (only_strings() && !survey_.declared) note("its strings are read as numbers");
      if (comma && (traits() & Number::kMarked) != 0) note("the comma is its decimal mark");
      if ((traits() & Number::kGrouped) != 0) note("thousands separators are dropped");
      if ((traits() & Number::kAccounting) != 0)
        note("brackets or a minus after a number make it negative");
      if (!survey_.currency.empty())
        note(fmt::format("the symbol {} is dropped", survey_.currency));
    }
    if ((survey_.ways & way::kDate) != 0) {
      constexpr auto kOrders =
          std::to_array({"day, month, year", "month, day, year", "year, month, day"});
      const unsigned traits = survey_.date_traits;
      if ((traits & Date::kOrdered) != 0)
        note(fmt::format("dates are read as {}", kOrders[raw(result_.reading.date_order)]));
      if ((traits & Date::kShortYear) != 0) note("years of two digits are taken as 1969 to 2068");
      if ((traits & Date::kZoneless) != 0) note("times without a zone are taken as UTC");
    }
  }

  bool vouched_for() {
    if (survey_.misfit || type().many || survey_.ways == 0) return false;
    switch (type().type) {
      case ValueType::kLong:
      case ValueType::kBigint:
        return (traits() & ~Number::kGrouped) == 0;
      case ValueType::kBigdec:
        return (traits() & (Number::kCode | Number::kInfinite)) == 0;
      case ValueType::kDouble:
        return (traits() & (Number::kCode | Number::kBeyondDouble)) == 0;
      case ValueType::kInstant:
        return !survey_.finer &&
               (type().sql_type != "date" || (survey_.date_traits & Date::kTimed) == 0);
      default:
        return true;
    }
  }

  const Survey& survey_;
  const Habits& habits_;
  const std::string& name_;
  const RecordFile& file_;
  Inference result_;
};

}  // namespace

Habits::Habits(std::span<const Survey> surveys, char field_delimiter) : delimiter(field_delimiter) {
  for (const Survey& survey : surveys) {
    if (survey.values == 0 || survey.all_dialled()) continue;
    for (const unsigned possible : {survey.ways & way::kNumber, likely_orders(survey)}) {
      if (std::has_single_bit(possible)) ways |= possible;
    }
  }
}

std::expected<Inference, Doubt> infer(const Survey& survey, const Habits& habits,
                                      const std::string& name, const RecordFile& file) {
  return ColumnJudge(survey, habits, name, file).judge();
}

}  // namespace varve::transfer::files
