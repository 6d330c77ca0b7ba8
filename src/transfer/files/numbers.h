#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace varve::transfer::files {

// A minus sign, a few digits and a decimal mark, as nearly all numbers are written.
struct PlainNumber {
  static constexpr std::size_t kMaxLength = 15;  // so that both a long and a double hold it

  bool negative;
  int whole_digits;
  int scale;
  std::int64_t unscaled;  // of its magnitude
  std::array<char, kMaxLength> digits;

  // Whether it could be a date as a spreadsheet keeps it: days since 1900, from 1927 to 2091.
  [[nodiscard]] bool is_day_count() const {
    return !negative && scale == 0 && unscaled >= 10'000 && unscaled < 70'000;
  }

  // False for any other spelling, and if a needless zero leads.
  bool read(std::string_view text, char mark) {
    negative = text.starts_with('-');
    if (negative) text.remove_prefix(1);
    if (text.size() > kMaxLength) return false;
    int count = 0;
    int mark_at = -1;
    std::int64_t value = 0;
    for (const char c : text) {
      if (const auto digit = static_cast<unsigned char>(c - '0'); digit <= 9) [[likely]] {
        value = value * 10 + digit;
        digits[count++] = c;
      } else if (c == mark && mark_at < 0) {
        mark_at = count;
      } else {
        return false;
      }
    }
    unscaled = value;
    whole_digits = mark_at < 0 ? count : mark_at;
    scale = count - whole_digits;
    return whole_digits > 0 && mark_at != count && (whole_digits == 1 || text.front() != '0');
  }
};

// A number in any spelling: "1 234,50 €", "(12.00)", "6.02E+23", "-Inf".
struct Number {
  enum Trait : std::uint16_t {
    kMarked = 1,      // has a decimal mark
    kGrouped = 2,     // has thousands separators
    kCode = 4,        // a leading zero or a telephone number's plus sign would be lost
    kAccounting = 8,  // negative by brackets or by a minus after it
    kFloating = 16,   // has an exponent, or the many digits of a computed double
    kInfinite = 32,
    kBeyondLong = 64,
    kBeyondDouble = 128,  // a double would lose some of its digits
    kExponent = 256,
    kFraction = 512,  // has a decimal mark, and after it something other than one zero
  };

  bool negative = false;
  std::string digits;  // without leading zeros
  int scale = 0;       // how many are after the point; not negative
  unsigned traits = 0;
  std::string_view currency;  // static

  // `mark` is '.' or ','. The other one may separate thousands. NaN is not read.
  bool read(std::string_view text, char mark);

  // The digits before the point, if all after it are zeros.
  [[nodiscard]] std::optional<std::string_view> whole() const;
  [[nodiscard]] std::optional<std::int64_t> to_long() const;
  [[nodiscard]] double to_double() const;
};

}  // namespace varve::transfer::files
