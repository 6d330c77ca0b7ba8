#include "edn/instant.h"

#include <absl/time/civil_time.h>
#include <fmt/core.h>

#include <cstdlib>

#include "edn/syntax.h"

namespace varve::edn {
namespace {

constexpr absl::CivilSecond kEpoch(1970, 1, 1);
constexpr Millis kSecond = 1000;

// A malformed field gives zero and clears finished() for good.
class Fields {
 public:
  explicit Fields(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool finished() const { return ok_ && rest_.empty(); }

  bool skip(std::string_view any_of) {
    if (rest_.empty() || !any_of.contains(rest_.front())) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int number(int digits, int most) {
    int n = 0;
    for (; digits > 0 && at_digit(); --digits) n = n * 10 + digit();
    ok_ = ok_ && digits == 0 && n <= most;
    return ok_ ? n : 0;
  }

  // Digits past the third are dropped.
  Millis fraction() {
    ok_ = ok_ && at_digit();
    Millis millis = 0;
    for (Millis weight = 100; at_digit(); weight /= 10) millis += weight * digit();
    return millis;
  }

  // East of UTC.
  Millis offset() {
    const Millis sign = rest_.starts_with('-') ? -1 : 1;
    if (skip("Zz") || !skip("+-")) return 0;
    Millis minutes = Millis{60} * number(2, 23);
    if (skip(":") || at_digit()) minutes += number(2, 59);
    return sign * minutes * 60 * kSecond;
  }

 private:
  [[nodiscard]] bool at_digit() const { return !rest_.empty() && is_digit(rest_.front()); }

  int digit() {
    const int value = rest_.front() - '0';
    rest_.remove_prefix(1);
    return value;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace

std::optional<Millis> parse_instant(std::string_view text) {
  Fields fields(text);
  bool more = true;
  const auto next = [&](std::string_view separators, int most, int absent) {
    more = more && fields.skip(separators);
    return more ? fields.number(2, most) : absent;
  };
  const int year = fields.number(4, 9999);
  const int month = next("-", 12, 1);
  const int day = next("-", 31, 1);
  const int hour = next("Tt ", 23, 0);
  const int minute = next(":", 59, 0);
  const int second = next(":", 60, 0);  // a leap second runs into the next minute
  const Millis fraction = more && fields.skip(".") ? fields.fraction() : 0;
  const Millis offset = fields.offset();
  const absl::CivilDay date(year, month, day);
  if (!fields.finished() || date.month() != month || date.day() != day) return std::nullopt;
  const absl::CivilSecond time(year, month, day, hour, minute, second);
  return (time - kEpoch) * kSecond + fraction - offset;
}

std::string format_instant(Millis instant) {
  const Millis remainder = instant % kSecond;
  const absl::CivilSecond time = kEpoch + (instant / kSecond - (remainder < 0 ? 1 : 0));
  return fmt::format("{}{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", time.year() < 0 ? "-" : "",
                     std::abs(time.year()), time.month(), time.day(), time.hour(), time.minute(),
                     time.second(), (remainder + kSecond) % kSecond);
}

}  // namespace varve::edn
