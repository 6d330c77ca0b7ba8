#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "model/integer.h"
#include "model/value.h"

namespace varve {

// An exact number: an integer and a scale, the count of digits after the point. It backs bigdec
// and bigint values, whose text sorts by number and then by scale: 1.5M and 1.50M compare equal
// here, but are two values.
class Decimal {
 public:
  // The most digits in all, and the most after the point.
  static constexpr int kMaxDigits = 2000;

  Decimal() = default;  // zero
  explicit Decimal(std::int64_t n) : unscaled_(n) {}
  // "-12.50", "1e-3". Refuses a number that takes more than kMaxDigits to write out.
  static Result<Decimal> parse(std::string_view text);
  // `value` is a bigdec or bigint.
  static Decimal of(ValueView value);
  // Whether its text, which may be hostile, is what to_bigdec() or to_bigint() makes of a number.
  static bool is_canonical(ValueView value);
  // Appends the text of the bigdec that is `digits` with `scale` of them after the point, or of the
  // bigint if `scale` is 0. Zeros may lead. Both counts are from 0 to kMaxDigits.
  static void append_stored(std::string& out, bool negative, std::string_view digits, int scale);

  [[nodiscard]] Value to_bigdec() const;
  // Drops any fraction.
  [[nodiscard]] Value to_bigint() const;
  // Nothing unless it is a whole number in range.
  [[nodiscard]] std::optional<std::int64_t> to_long() const;
  [[nodiscard]] double to_double() const;
  [[nodiscard]] std::string to_string() const;
  [[nodiscard]] int sign() const { return unscaled_.sign(); }

  [[nodiscard]] Decimal negated() const;
  // Arithmetic fails on a zero divisor, and where the result would outgrow what parse() accepts.
  [[nodiscard]] Result<Decimal> plus(const Decimal& other) const;
  [[nodiscard]] Result<Decimal> minus(const Decimal& other) const;
  [[nodiscard]] Result<Decimal> times(const Decimal& other) const;
  // Exact if 34 significant digits suffice, else rounded half to even.
  [[nodiscard]] Result<Decimal> divided_by(const Decimal& other) const;
  // The quotient rounded towards zero, and what that leaves.
  [[nodiscard]] Result<Decimal> quotient(const Decimal& other) const;
  [[nodiscard]] Result<Decimal> remainder(const Decimal& other) const;

  friend std::weak_ordering operator<=>(const Decimal& a, const Decimal& b);
  friend bool operator==(const Decimal& a, const Decimal& b) { return (a <=> b) == 0; }

 private:
  Decimal(Integer unscaled, int scale) : unscaled_(std::move(unscaled)), scale_(scale) {}
  static Result<Decimal> checked(Integer unscaled, int scale);
  // The number times 10^scale, where `scale` is at least its own.
  [[nodiscard]] Integer at_scale(int scale) const { return unscaled_.shifted(scale - scale_); }
  [[nodiscard]] std::string stored_text() const;

  Integer unscaled_;
  int scale_ = 0;
};

}  // namespace varve
