#include "transfer/files/numbers.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "edn/syntax.h"
#include "model/decimal.h"
#include "transfer/files/records.h"

namespace varve::transfer::files {
namespace {

using Spellings = std::span<const std::string_view>;

constexpr auto kSpaces = std::to_array<std::string_view>({" ", "\t", "\u00a0", "\u202f", "\u2009"});
constexpr auto kApostrophes = std::to_array<std::string_view>({"'", "’"});
constexpr auto kMinuses = std::to_array<std::string_view>({"-", "−"});
constexpr auto kCurrencies =
    std::to_array<std::string_view>({"$", "€", "£", "¥", "₹", "₩", "₽", "₺", "R$"});

constexpr std::size_t kExactDoubleDigits = std::numeric_limits<double>::digits10;
constexpr std::size_t kTelephoneDigits = 7;
constexpr int kMoneyScale = 4;

// These remove one of `spellings`, and return it.
std::string_view take_front(std::string_view& text, Spellings spellings) {
  for (const std::string_view spelling : spellings) {
    if (!text.starts_with(spelling)) continue;
    text.remove_prefix(spelling.size());
    return spelling;
  }
  return {};
}

std::string_view take_back(std::string_view& text, Spellings spellings) {
  for (const std::string_view spelling : spellings) {
    if (!text.ends_with(spelling)) continue;
    text.remove_suffix(spelling.size());
    return spelling;
  }
  return {};
}

// The full-width forms of ASCII from ! to ? start with these bytes.
constexpr std::string_view kFullWidth = "\xef\xbc";

std::string narrowed(std::string_view text) {
  std::string narrow;
  for (; !text.empty(); text.remove_prefix(1)) {
    const bool wide = text.starts_with(kFullWidth) && text.size() > kFullWidth.size();
    if (wide) text.remove_prefix(kFullWidth.size());
    narrow += wide ? static_cast<char>((text.front() & 0x3f) + ' ') : text.front();
  }
  return narrow;
}

bool take_char(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

void drop_spaces(std::string_view& text) {
  while (!take_front(text, kSpaces).empty() || !take_back(text, kSpaces).empty()) {
  }
}

std::size_t take_digits(std::string_view& text, std::string& out) {
  const auto count =
      static_cast<std::size_t>(std::ranges::find_if_not(text, edn::is_digit) - text.begin());
  out.append(text.substr(0, count));
  text.remove_prefix(count);
  return count;
}

// Removes one sign and one currency symbol from around the digits, in whichever order they come.
void take_ornaments(std::string_view& text, Number& number) {
  bool has_sign = false;
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    drop_spaces(text);
    if (number.currency.empty()) number.currency = take_front(text, kCurrencies);
    if (number.currency.empty()) number.currency = take_back(text, kCurrencies);
    if (has_sign) continue;
    if (!take_front(text, kMinuses).empty()) {
      number.negative = true;
    } else if (take_char(text, '+')) {
      has_sign = true;
      if (text.size() >= kTelephoneDigits && text.find_first_of(".,") == std::string_view::npos)
        number.traits |= Number::kCode;
    } else if (text.starts_with('(') && text.ends_with(')')) {
      text = text.substr(1, text.size() - 2);
      number.negative = true;
      number.traits |= Number::kAccounting;
    } else if (!take_back(text, kMinuses).empty()) {
      number.negative = true;
      number.traits |= Number::kAccounting;
    }
    has_sign = has_sign || number.negative;
  }
}

// Groups have three digits, or in India two before the last: 12,34,567.
bool take_groups(std::string_view& text, char mark, Number& number) {
  const std::string_view other_mark = mark == '.' ? "," : ".";
  std::string_view separator = take_front(text, {&other_mark, 1});
  if (separator.empty()) separator = take_front(text, kSpaces);
  if (separator.empty()) separator = take_front(text, kApostrophes);
  if (separator.empty()) return true;
  const std::size_t lead = number.digits.size();
  if (lead == 0 || lead > 3 || number.digits.front() == '0') return false;
  number.traits |= Number::kGrouped;
  const std::size_t usual = take_digits(text, number.digits);
  if (usual != 3 && (usual != 2 || lead > 2 || separator != ",")) return false;
  std::size_t last = usual;
  while (last == usual && !take_front(text, {&separator, 1}).empty())
    last = take_digits(text, number.digits);
  return last == 3;
}

bool take_exponent(std::string_view& text, Number& number) {
  if (!take_char(text, 'e') && !take_char(text, 'E')) return true;
  const bool negative = take_char(text, '-');
  if (!negative) take_char(text, '+');
  std::uint16_t exponent = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), exponent);
  text = {end, text.end()};
  number.scale += negative ? exponent : -exponent;
  number.traits |= Number::kFloating | Number::kExponent;
  return error == std::errc{} && exponent <= Decimal::kMaxDigits;
}

std::string_view significant_digits(const Number& number) {
  return std::string_view(number.digits).substr(0, number.digits.find_last_not_of('0') + 1);
}

// Whether the nearest double, printed in its shortest form or to as many digits, has these digits.
bool survives_double(const Number& number) {
  const std::string_view digits = significant_digits(number);
  if (digits.empty()) return true;
  constexpr std::size_t kMostPrinted = 21;
  constexpr int kSafeExponent = 300;
  if (digits.size() > kMostPrinted) return false;
  if (digits.size() <= kExactDoubleDigits &&
      std::abs(std::ssize(number.digits) - number.scale) < kSafeExponent)
    return true;
  const double magnitude = std::abs(number.to_double());
  constexpr auto kFormat = std::chars_format::scientific;
  std::array<char, 2 * kMostPrinted> text{};
  const auto has_them = [&](std::to_chars_result printed) {
    char* end = std::remove(text.begin(), std::find(text.begin(), printed.ptr, 'e'), '.');
    return std::string_view(text.begin(), end) == digits;
  };
  return has_them(std::to_chars(text.begin(), text.end(), magnitude, kFormat)) ||
         has_them(std::to_chars(text.begin(), text.end(), magnitude, kFormat,
                                static_cast<int>(digits.size()) - 1));
}

void judge_size(Number& number) {
  if (significant_digits(number).size() > kExactDoubleDigits && number.scale > kMoneyScale)
    number.traits |= Number::kFloating;
  if (!survives_double(number)) number.traits |= Number::kBeyondDouble;
  if (number.scale == 0 && !number.to_long()) number.traits |= Number::kBeyondLong;
}

}  // namespace

bool Number::read(std::string_view text, char mark) {
  negative = false;
  digits.clear();
  scale = 0;
  traits = 0;
  currency = {};
  if (text.size() > std::size_t{2} * Decimal::kMaxDigits) return false;
  std::string narrow;
  if (text.contains(kFullWidth)) text = narrow = narrowed(text);
  if (text == "'-Inf") text.remove_prefix(1);  // as exported for spreadsheets
  const bool bracketed = text.contains('(');
  take_ornaments(text, *this);
  if (text.empty() && negative && !bracketed && !currency.empty()) {  // an accountant's zero: $ -
    negative = false;
    traits = 0;
    return true;
  }
  if (equals_ignoring_case(text, "inf") || equals_ignoring_case(text, "infinity")) {
    traits |= kInfinite | kFloating;
    return true;
  }
  if (take_digits(text, digits) > 1 && digits.front() == '0') traits |= kCode;
  if (!take_groups(text, mark, *this)) return false;
  if (take_char(text, mark)) {
    traits |= kMarked;
    scale = static_cast<int>(take_digits(text, digits));
    if (scale == 0) return false;
    if (scale > 1 || digits.back() != '0') traits |= kFraction;
  }
  if (digits.empty() || !take_exponent(text, *this) || !text.empty()) return false;
  if (scale < 0) digits.append(static_cast<std::size_t>(-std::exchange(scale, 0)), '0');
  digits.erase(0, digits.find_first_not_of('0'));
  if (std::ssize(digits) > Decimal::kMaxDigits || scale > Decimal::kMaxDigits) return false;
  judge_size(*this);
  return true;
}

std::optional<std::string_view> Number::whole() const {
  const auto size =
      static_cast<std::size_t>(std::max<std::ptrdiff_t>(std::ssize(digits) - scale, 0));
  if ((traits & kInfinite) != 0 || significant_digits(*this).size() > size) return std::nullopt;
  return std::string_view(digits).substr(0, size);
}

std::optional<std::int64_t> Number::to_long() const {
  const std::optional<std::string_view> text = whole();
  if (!text) return std::nullopt;
  std::uint64_t magnitude = 0;
  if (std::from_chars(text->begin(), text->end(), magnitude).ec == std::errc::result_out_of_range ||
      magnitude > std::uint64_t{INT64_MAX} + (negative ? 1 : 0)) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(negative ? -magnitude : magnitude);
}

double Number::to_double() const {
  double magnitude = (traits & kInfinite) != 0 ? HUGE_VAL : 0.0;
  if (!digits.empty()) {
    std::array<char, Decimal::kMaxDigits + 8> text;
    char* end = std::ranges::copy(digits, text.begin()).out;
    *end++ = 'e';
    end = std::to_chars(end, text.end(), -scale).ptr;
    fast_float::from_chars(text.begin(), end, magnitude);
  }
  return negative ? -magnitude : magnitude;
}

}  // namespace varve::transfer::files
