#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/clock.h"

namespace varve::transfer::files {

inline constexpr Millis kMillisPerDay = 86'400'000;

enum class DateOrder : std::uint8_t { kDmy, kMdy, kYmd };

struct Date {
  enum Trait : std::uint8_t {
    kOrdered = 1,    // the order decided what its numbers mean
    kUnusual = 2,    // few write that order in this way: 12.31.2024, 24/12/31
    kShortYear = 4,  // two digits, taken as 1969 to 2068
    kTimed = 8,
    kZoneless = 16,  // has a time and no zone, so UTC was assumed
    kFiner = 32,     // has a part of a millisecond, which was dropped
  };

  Millis instant = 0;
  unsigned traits = 0;
};

// "2025-03-04", "4.3.2025", "3/4/25 1:30 PM", "Tue, 4 Mar 2025 13:30:00 +0100", "March 4th, 2025".
// `order` matters only where neither a month's name nor a leading year of four digits tells it.
std::optional<Date> read_date(std::string_view text, DateOrder order);

// Its midnight in UTC, if the calendar has that day.
inline std::optional<Millis> day_start(int year, unsigned month, unsigned day) {
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(month),
                                         std::chrono::day(day)};
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count() * kMillisPerDay;
}

// The quick way for "2025-03-04" and nothing else.
inline std::optional<Millis> read_iso_day(std::string_view text) {
  if (text.size() != 10 || text[4] != '-' || text[7] != '-') return std::nullopt;
  bool digits = true;
  const auto pair = [&](std::size_t at) {
    const auto tens = static_cast<unsigned char>(text[at] - '0');
    const auto ones = static_cast<unsigned char>(text[at + 1] - '0');
    digits &= tens <= 9 && ones <= 9;
    return tens * 10U + ones;
  };
  const unsigned year = pair(0) * 100 + pair(2);
  const unsigned month = pair(5);
  const unsigned day = pair(8);
  return digits ? day_start(static_cast<int>(year), month, day) : std::nullopt;
}

}  // namespace varve::transfer::files
