#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace varve {

// A whole number of any size. It allocates only when it outgrows 128 bits.
class Integer {
 public:
  Integer() = default;  // zero
  explicit Integer(std::int64_t n) : small_(n) {}
  // `digits` has nothing but decimal digits.
  static Integer of_digits(std::string_view digits);

  [[nodiscard]] int sign() const { return small_ < 0 ? -1 : static_cast<int>(small_ > 0); }
  [[nodiscard]] bool is_small() const { return big_ == nullptr; }
  // Of its magnitude.
  [[nodiscard]] std::string digits() const;
  [[nodiscard]] std::optional<std::int64_t> to_long() const;
  // Times 10^places. A negative count drops digits.
  [[nodiscard]] Integer shifted(int places) const;

  Integer operator-() const { return *this * Integer(-1); }
  Integer operator+(const Integer& other) const;
  Integer operator*(const Integer& other) const;
  // These round towards zero. `other` is not zero.
  Integer operator/(const Integer& other) const;
  Integer operator%(const Integer& other) const { return *this + -(*this / other * other); }

  std::strong_ordering operator<=>(const Integer& other) const;
  bool operator==(const Integer& other) const { return (*this <=> other) == 0; }

 private:
  struct Big;

  static Integer of_small(__int128 n);
  static Integer of_big(Big n);
  static Integer power_of_ten(int exponent);
  [[nodiscard]] Big widened() const;

  __int128 small_ = 0;  // never the least, so that it can be negated; with big_, just the sign
  std::shared_ptr<const Big> big_;
};

}  // namespace varve
