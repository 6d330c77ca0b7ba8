#include "model/decimal.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>

#include "base/bytes.h"
#include "edn/syntax.h"
#include "edn/text.h"

namespace varve {
namespace {

// The stored text of 0.d1d2... x 10^exponent, with d1 not zero, is:
//   head    kUnitHead + exponent; or kTinyHead or kHugeHead, then kWideBias + exponent in two bytes
//   digits  without trailing zeros, two to a byte: twice their value, plus one if more follow
//   scale   one byte below kWideScale, else two
// A negative number inverts its head and digits. Zero is kZeroHead and a scale.
constexpr int kZeroHead = 0x80;
constexpr int kTinyHead = 0x81;
constexpr int kUnitHead = 0xc0;
constexpr int kHugeHead = 0xff;
constexpr int kWideBias = 0x8000;
constexpr int kWideScale = 0xf0;

constexpr int kDivisionDigits = 34;

void put(std::string& out, int byte) { put_byte(out, static_cast<std::uint8_t>(byte)); }

void put_magnitude(std::string& out, std::string_view digits, int exponent) {
  const int head = std::clamp(kUnitHead + exponent, kTinyHead, kHugeHead);
  put(out, head);
  if (head == kTinyHead || head == kHugeHead) {
    put_big_endian(out, static_cast<std::uint16_t>(kWideBias + exponent));
  }
  digits = digits.substr(0, digits.find_last_not_of('0') + 1);
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    const int pair = 10 * (digits[at] - '0') + (at + 1 < digits.size() ? digits[at + 1] - '0' : 0);
    put(out, 2 * pair + (at + 2 < digits.size() ? 1 : 0));
  }
}

int read_scale(ByteReader& in) {
  const int first = in.byte();
  return first < kWideScale ? first : (first - kWideScale) << 8 | in.byte();
}

// Reads a nonzero number's head, of which `first` is the first byte, and returns its exponent.
int read_exponent(ByteReader& in, int first, int flip) {
  const int head = first ^ flip;
  if (head != kTinyHead && head != kHugeHead) return head - kUnitHead;
  return (in.big_endian<std::uint16_t>() ^ (flip << 8 | flip)) - kWideBias;
}

// Reads a nonzero number's digits and counts them, refusing zeros at either end.
std::int64_t count_stored_digits(ByteReader& in, int flip) {
  for (std::int64_t count = 2; in.ok(); count += 2) {
    const int byte = in.byte() ^ flip;
    const int pair = byte / 2;
    if (pair > 99 || byte == 0 || (count == 2 && pair < 10)) in.reject();
    if (byte % 2 == 0) return pair % 10 == 0 ? count - 1 : count;
  }
  return 0;
}

int digit_count(const Integer& n) { return static_cast<int>(n.digits().size()); }
Integer magnitude(const Integer& n) { return n.sign() < 0 ? -n : n; }
bool all_digits(std::string_view text) { return std::ranges::all_of(text, edn::is_digit); }

// Removes a leading sign. True if it was a minus.
bool take_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

// Removes the first of `separators` and what follows it, and returns the latter.
std::optional<std::string_view> take_suffix(std::string_view& text, std::string_view separators) {
  const std::size_t at = text.find_first_of(separators);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view suffix = text.substr(at + 1);
  text = text.substr(0, at);
  return suffix;
}

std::unexpected<Error> too_many_digits() {
  return fail(Code::kInvalid,
              fmt::format("a bigdec or bigint cannot have over {} digits", Decimal::kMaxDigits));
}

std::unexpected<Error> zero_divisor() { return fail(Code::kInvalid, "division by zero"); }

}  // namespace

Result<Decimal> Decimal::checked(Integer unscaled, int scale) {
  if (scale < 0) return checked(unscaled.shifted(-scale), 0);
  if (scale > kMaxDigits) return too_many_digits();
  if (!unscaled.is_small()) {
    static const Integer bound = Integer(1).shifted(kMaxDigits);
    if (magnitude(unscaled) >= bound) return too_many_digits();
  }
  return Decimal(std::move(unscaled), scale);
}

Result<Decimal> Decimal::parse(std::string_view text) {
  std::string_view whole = text;
  const bool negative = take_sign(whole);
  std::string_view power = take_suffix(whole, "eE").value_or("0");
  const bool negative_power = take_sign(power);
  const std::string_view fraction = take_suffix(whole, ".").value_or("");
  std::string digits = std::string(whole).append(fraction);
  if (digits.empty() || power.empty() || !all_digits(digits) || !all_digits(power)) {
    return fail(Code::kInvalid,
                edn::excerpt(edn::Form::string(std::string(text))) + " is not a decimal number");
  }
  digits.erase(0, digits.find_first_not_of('0'));
  int exponent = 0;
  if (std::from_chars(power.begin(), power.end(), exponent).ec != std::errc{}) {
    return too_many_digits();
  }
  const std::int64_t scale = std::ssize(fraction) + (negative_power ? exponent : -exponent);
  if (std::ssize(digits) > kMaxDigits || std::abs(scale) > kMaxDigits) return too_many_digits();
  const Integer unscaled = Integer::of_digits(digits);
  return checked(negative ? -unscaled : unscaled, static_cast<int>(scale));
}

Decimal Decimal::of(ValueView value) {
  ByteReader in(value.text());
  const int first = in.byte();
  if (first == kZeroHead) return {Integer(), read_scale(in)};
  const int flip = first < kZeroHead ? 0xff : 0;
  int exponent = read_exponent(in, first, flip);
  // Digits gather in a machine word, which is all that most numbers need.
  constexpr int kWordDigits = 18;
  Integer digits;
  for (bool more = true; more;) {
    std::int64_t word = 0;
    int count = 0;
    for (; more && count < kWordDigits; count += 2) {
      const int byte = in.byte() ^ flip;
      word = 100 * word + byte / 2;
      more = byte % 2 != 0 && in.ok();
    }
    const Integer low(flip == 0 ? word : -word);
    digits = digits.sign() == 0 ? low : digits.shifted(count) + low;
    exponent -= count;
  }
  const int scale = read_scale(in);
  return {digits.shifted(exponent + scale), scale};
}

bool Decimal::is_canonical(ValueView value) {
  ByteReader in(value.text());
  int exponent = 0;
  std::int64_t digits = 0;
  if (const int first = in.byte(); first != kZeroHead) {
    const int flip = first < kZeroHead ? 0xff : 0;
    exponent = read_exponent(in, first, flip);
    if ((first ^ flip) != std::clamp(kUnitHead + exponent, kTinyHead, kHugeHead)) return false;
    digits = count_stored_digits(in, flip);
  }
  const std::size_t scale_bytes = in.rest().size();
  const int scale = read_scale(in);
  return in.finished() && scale_bytes == (scale < kWideScale ? 1U : 2U) &&
         scale <= (value.type() == ValueType::kBigint ? 0 : kMaxDigits) &&
         digits <= exponent + scale && exponent + scale <= kMaxDigits;
}

void Decimal::append_stored(std::string& out, bool negative, std::string_view digits, int scale) {
  while (digits.starts_with('0')) digits.remove_prefix(1);
  if (digits.empty()) {
    put(out, kZeroHead);
  } else {
    const std::size_t start = out.size();
    put_magnitude(out, digits, static_cast<int>(digits.size()) - scale);
    if (negative) {
      for (char& c : std::span(out).subspan(start)) c = static_cast<char>(~c);
    }
  }
  if (scale >= kWideScale) put(out, kWideScale + (scale >> 8));
  put(out, scale);
}

std::string Decimal::stored_text() const {
  std::string out;
  append_stored(out, sign() < 0, unscaled_.digits(), scale_);
  return out;
}

Value Decimal::to_bigdec() const { return {ValueType::kBigdec, stored_text()}; }

Value Decimal::to_bigint() const {
  return {ValueType::kBigint, Decimal(unscaled_.shifted(-scale_), 0).stored_text()};
}

std::optional<std::int64_t> Decimal::to_long() const {
  const Integer whole = unscaled_.shifted(-scale_);
  return whole.shifted(scale_) == unscaled_ ? whole.to_long() : std::nullopt;
}

double Decimal::to_double() const {
  const std::string text = to_string();
  double d = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), d).ec == std::errc{}) return d;
  return std::copysign(digit_count(unscaled_) > scale_ ? HUGE_VAL : 0.0, sign());
}

std::string Decimal::to_string() const {
  std::string text = unscaled_.digits();
  if (const auto scale = static_cast<std::size_t>(scale_); scale > 0) {
    if (text.size() <= scale) text.insert(0, scale + 1 - text.size(), '0');
    text.insert(text.size() - scale, 1, '.');
  }
  return sign() < 0 ? '-' + text : text;
}

Decimal Decimal::negated() const { return {-unscaled_, scale_}; }

Result<Decimal> Decimal::plus(const Decimal& other) const {
  const int scale = std::max(scale_, other.scale_);
  return checked(at_scale(scale) + other.at_scale(scale), scale);
}

Result<Decimal> Decimal::minus(const Decimal& other) const { return plus(other.negated()); }

Result<Decimal> Decimal::times(const Decimal& other) const {
  return checked(unscaled_ * other.unscaled_, scale_ + other.scale_);
}

Result<Decimal> Decimal::divided_by(const Decimal& other) const {
  if (other.sign() == 0) return zero_divisor();
  Integer dividend = magnitude(unscaled_);
  Integer divisor = magnitude(other.unscaled_);
  int shift = kDivisionDigits + digit_count(divisor) - digit_count(dividend);
  dividend = dividend.shifted(std::max(shift, 0));
  divisor = divisor.shifted(std::max(-shift, 0));
  if (dividend >= divisor.shifted(kDivisionDigits)) {
    divisor = divisor.shifted(1);
    --shift;
  }
  Integer result = dividend / divisor;
  const Integer twice_left = dividend % divisor * Integer(2);
  if (twice_left > divisor || (twice_left == divisor && (result % Integer(2)).sign() != 0)) {
    result = result + Integer(1);
  }
  // An exact result sheds the zeros that the shift added.
  for (; twice_left.sign() == 0 && shift > 0 && (result % Integer(10)).sign() == 0; --shift) {
    result = result.shifted(-1);
  }
  return checked(sign() == other.sign() ? result : -result, scale_ - other.scale_ + shift);
}

Result<Decimal> Decimal::quotient(const Decimal& other) const {
  if (other.sign() == 0) return zero_divisor();
  const int scale = std::max(scale_, other.scale_);
  return checked(at_scale(scale) / other.at_scale(scale), 0);
}

Result<Decimal> Decimal::remainder(const Decimal& other) const {
  if (other.sign() == 0) return zero_divisor();
  const int scale = std::max(scale_, other.scale_);
  return checked(at_scale(scale) % other.at_scale(scale), scale);
}

std::weak_ordering operator<=>(const Decimal& a, const Decimal& b) {
  const int scale = std::max(a.scale_, b.scale_);
  return a.at_scale(scale) <=> b.at_scale(scale);
}

}  // namespace varve
