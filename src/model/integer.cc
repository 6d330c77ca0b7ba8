#include "model/integer.h"

#include <fmt/core.h>

#include <array>
#include <boost/multiprecision/cpp_int.hpp>

namespace varve {
namespace {

namespace mp = boost::multiprecision;
using Wide = mp::number<mp::cpp_int_backend<>, mp::et_off>;

constexpr auto kGreatestSmall = static_cast<__int128>(~static_cast<unsigned __int128>(0) >> 1);
constexpr std::size_t kSmallDigits = 38;  // this many always fit

constexpr auto kPowersOfTen = [] {
  std::array<__int128, kSmallDigits + 1> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

}  // namespace

struct Integer::Big {
  Wide n;
};

Integer Integer::of_small(__int128 n) {
  Integer result;
  result.small_ = n;
  return result;
}

Integer Integer::of_big(Big n) {
  if (abs(n.n) <= Wide(kGreatestSmall)) return of_small(n.n.convert_to<__int128>());
  Integer result(n.n.sign());
  result.big_ = std::make_shared<const Big>(std::move(n));
  return result;
}

Integer Integer::power_of_ten(int exponent) {
  const auto power = static_cast<unsigned>(exponent);
  return power <= kSmallDigits ? of_small(kPowersOfTen[power]) : of_big({pow(Wide(10), power)});
}

Integer::Big Integer::widened() const { return is_small() ? Big{Wide(small_)} : *big_; }

Integer Integer::of_digits(std::string_view digits) {
  Integer result;
  for (std::size_t at = 0; at < digits.size(); at += kSmallDigits) {
    const std::string_view chunk = digits.substr(at, kSmallDigits);
    __int128 n = 0;
    for (const char c : chunk) n = 10 * n + (c - '0');
    result = at == 0 ? of_small(n) : result.shifted(static_cast<int>(chunk.size())) + of_small(n);
  }
  return result;
}

std::string Integer::digits() const {
  return is_small() ? fmt::format("{}", small_ * sign()) : abs(big_->n).str();
}

std::optional<std::int64_t> Integer::to_long() const {
  if (!is_small() || small_ < INT64_MIN || small_ > INT64_MAX) return std::nullopt;
  return static_cast<std::int64_t>(small_);
}

Integer Integer::shifted(int places) const {
  if (places == 0) return *this;
  return places > 0 ? *this * power_of_ten(places) : *this / power_of_ten(-places);
}

Integer Integer::operator+(const Integer& other) const {
  __int128 sum = 0;
  if (is_small() && other.is_small() && !__builtin_add_overflow(small_, other.small_, &sum) &&
      sum >= -kGreatestSmall) {
    return of_small(sum);
  }
  return of_big({widened().n + other.widened().n});
}

Integer Integer::operator*(const Integer& other) const {
  __int128 product = 0;
  if (is_small() && other.is_small() && !__builtin_mul_overflow(small_, other.small_, &product) &&
      product >= -kGreatestSmall) {
    return of_small(product);
  }
  return of_big({widened().n * other.widened().n});
}

Integer Integer::operator/(const Integer& other) const {
  if (is_small() && other.is_small()) return of_small(small_ / other.small_);
  return of_big({widened().n / other.widened().n});
}

std::strong_ordering Integer::operator<=>(const Integer& other) const {
  if (is_small() && other.is_small()) return small_ <=> other.small_;
  return widened().n.compare(other.widened().n) <=> 0;
}

}  // namespace varve
