#include "transfer/files/dates.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <span>
#include <tuple>

#include "edn/syntax.h"
#include "transfer/files/records.h"

namespace varve::transfer::files {
namespace {

constexpr Millis kMillisPerMinute = 60'000;

constexpr auto kMonths =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july",
                                     "august", "september", "october", "november", "december"});
constexpr auto kWeekdays = std::to_array<std::string_view>(
    {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});

// A run of digits, or a month's name as its number.
struct DatePart {
  int value = 0;
  int digits = 0;

  [[nodiscard]] bool named() const { return digits == 0 && value > 0; }
  [[nodiscard]] bool small() const { return digits == 1 || digits == 2; }
};

class DateReader {
 public:
  explicit DateReader(std::string_view text) : rest_(text) {}

  std::optional<Date> read(DateOrder order) {
    if (name(kWeekdays) > 0) separator();
    if (!day(order)) return std::nullopt;
    if (!rest_.empty() && !(time() && zone() && rest_.empty())) return std::nullopt;
    return date_;
  }

 private:
  bool skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool skip(std::string_view lower) {
    if (!equals_ignoring_case(rest_.substr(0, lower.size()), lower)) return false;
    rest_.remove_prefix(lower.size());
    return true;
  }

  [[nodiscard]] bool at_digit() const { return !rest_.empty() && edn::is_digit(rest_.front()); }

  DatePart number(int most_digits) {
    DatePart part;
    for (; part.digits < most_digits && at_digit(); rest_.remove_prefix(1)) {
      part = {part.value * 10 + (rest_.front() - '0'), part.digits + 1};
    }
    return part;
  }

  // The place, from 1, of the name of which three or more letters come next.
  int name(std::span<const std::string_view> names) {
    const std::string_view word(rest_.begin(),
                                std::ranges::find_if_not(rest_, absl::ascii_isalpha));
    if (word.size() < 3) return 0;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!equals_ignoring_case(word, names[i].substr(0, word.size()))) continue;
      rest_.remove_prefix(word.size());
      return static_cast<int>(i) + 1;
    }
    return 0;
  }

  DatePart part() {
    if (!at_digit()) return {.value = name(kMonths)};
    const DatePart found = number(4);
    if (found.small() && !rest_.empty() && absl::ascii_isalpha(rest_.front())) {
      std::ignore = skip("st") || skip("nd") || skip("rd") || skip("th");
    }
    return found;
  }

  char separator() {
    const char found =
        !rest_.empty() && std::string_view("-/., ").contains(rest_.front()) ? rest_.front() : '\0';
    if (found != 0 && skip(found)) skip(' ');
    return found;
  }

  bool day(DateOrder order) {
    const DatePart a = part();
    const char first = separator();
    const DatePart b = part();
    const char second = separator();
    const DatePart c = part();
    if (a.named()) return second != 0 && set_day(c, a, b);
    if (b.named()) return a.digits == 4 ? set_day(a, b, c) : set_day(c, b, a);
    if (first != second || (first != '-' && first != '/' && first != '.')) return false;
    if (a.digits == 4) return set_day(a, b, c);
    // 1.2.10 is a version.
    if (first != '/' && c.digits != 4 && (a.digits != 2 || b.digits != 2)) return false;
    date_.traits |= Date::kOrdered;
    if (order == DateOrder::kDmy) return set_day(c, b, a);
    if (order == DateOrder::kMdy ? first == '.' : first != '-') date_.traits |= Date::kUnusual;
    return order == DateOrder::kMdy ? set_day(c, a, b) : set_day(a, b, c);
  }

  bool set_day(DatePart year, DatePart month, DatePart day) {
    constexpr int kFirstShortYear = 69;  // as POSIX has it
    if (year.digits == 2) {
      year.value += year.value < kFirstShortYear ? 2000 : 1900;
      date_.traits |= Date::kShortYear;
    } else if (year.digits != 4) {
      return false;
    }
    if (!day.small() || !(month.small() || month.named())) return false;
    const std::optional<Millis> start = day_start(year.value, month.value, day.value);
    date_.instant = start.value_or(0);
    return start.has_value();
  }

  std::optional<int> sixtieths() {
    const DatePart found = number(2);
    return found.digits == 2 && found.value < 60 ? std::optional(found.value) : std::nullopt;
  }

  bool time() {
    if (!skip('T') && !skip(' ') && !skip('t') && !skip(", ")) return false;
    DatePart hour = number(2);
    const std::optional<int> minute = skip(':') ? sixtieths() : std::nullopt;
    const bool has_seconds = skip(':');
    const std::optional<int> second = has_seconds ? sixtieths() : 0;
    if (!hour.small() || hour.value > 23 || !minute || !second) return false;
    if (has_seconds && (skip('.') || skip(',')) && !fraction()) return false;
    std::ignore = skip(' ') || skip("\u202f");
    if (const bool morning = skip("am"); morning || skip("pm")) {
      if (hour.value < 1 || hour.value > 12) return false;
      hour.value = hour.value % 12 + (morning ? 0 : 12);
      skip(' ');
    }
    date_.instant += (hour.value * 60 + *minute) * kMillisPerMinute + *second * Millis{1000};
    date_.traits |= Date::kTimed;
    return true;
  }

  bool fraction() {
    if (!at_digit()) return false;
    for (Millis weight = 100; at_digit(); weight /= 10) {
      const int digit = number(1).value;
      date_.instant += weight * digit;
      if (weight == 0 && digit != 0) date_.traits |= Date::kFiner;
    }
    return true;
  }

  bool zone() {
    if (rest_.empty()) date_.traits |= Date::kZoneless;
    if (skip("z")) return true;
    std::ignore = skip("utc") || skip("gmt");
    const bool west = skip('-');
    if (!west && !skip('+')) return true;
    const DatePart hours = number(2);
    const std::optional<int> minutes = skip(':') || at_digit() ? sixtieths() : 0;
    if (!hours.small() || hours.value > 23 || !minutes) return false;
    date_.instant += (west ? 1 : -1) * (hours.value * 60 + *minutes) * kMillisPerMinute;
    return true;
  }

  std::string_view rest_;
  Date date_;
};

}  // namespace

std::optional<Date> read_date(std::string_view text, DateOrder order) {
  return DateReader(text).read(order);
}

}  // namespace varve::transfer::files
