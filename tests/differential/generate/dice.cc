#include "differential/generate/dice.h"

#include <fmt/format.h>

#include <array>
#include <limits>
#include <optional>

namespace varve::generate {
namespace {

using edn::Form;

constexpr std::int64_t kFewValues = 5;

Form tagged_text(const char* tag, const std::string& text) {
  return Form::tagged(tag, Form::string(text));
}

std::optional<Form> extreme_value(const std::string& type, std::int64_t n) {
  using Limits = std::numeric_limits<double>;
  static constexpr std::array kDoubles = {Limits::quiet_NaN(), -0.0, 0.0, Limits::infinity(),
                                          -Limits::infinity()};
  if (type == "double" && n < std::ssize(kDoubles)) return Form::real(kDoubles[n]);
  if (type == "long" && n < 2) return Form::integer(n == 0 ? INT64_MIN : INT64_MAX);
  if (type == "string" && n == 2) return Form::string(std::string("a\0", 2));
  if (type == "string" && n == 4) return Form::string("\u00e9\n\"");
  return std::nullopt;
}

Form ordinary_value(const std::string& type, std::int64_t n) {
  static constexpr std::array kTexts = {"", "a", "ab", "B", "a long shared prefix "};
  static constexpr std::array kBytes = {"", "00", "0000", "ff", "7f80"};
  const std::int64_t signed_n = n - 2;
  if (type == "boolean") return Form::boolean(n % 2 == 0);
  if (type == "long") return Form::integer(signed_n);
  if (type == "double") return Form::real(static_cast<double>(signed_n) / 2);
  if (type == "instant") return Form::tagged("inst", Form::integer(signed_n * 1000));
  if (type == "keyword") return Form::keyword(fmt::format("k/v{}", n * 7));
  if (type == "uuid") return tagged_text("uuid", fmt::format("{:02x}{:030x}", n * 83 % 256, n));
  if (type == "bigdec") return tagged_text("bigdec", fmt::format("{}.25", signed_n * 7));
  if (type == "bigint") {
    return tagged_text("bigint", fmt::format("{}{}", signed_n, std::string(n % 2 * 20, '0')));
  }
  const std::string suffix = n < kFewValues ? "" : fmt::format("{:04x}", n);
  if (type == "bytes") return tagged_text("bytes", kBytes[n % kFewValues] + suffix);
  return Form::string(kTexts[n % kFewValues] + suffix);
}

}  // namespace

Dice::Dice(std::uint64_t seed)
    : engine_(seed),
      entities_(seed % 128 == 0 ? 4000
                : percent(5)    ? 150
                                : between(3, 8)),
      extreme_(percent(20)) {}

Form Dice::value(const std::string& type, bool rare) {
  const bool large = entities_ > 100;
  const std::int64_t spread = large ? entities_ / 40 : (rare ? 5 : 1);
  const std::int64_t n =
      large && rare ? ++rare_values_ * 7919 % 65'521 : between(0, kFewValues * spread);
  const auto extreme = extreme_ ? extreme_value(type, n) : std::nullopt;
  return extreme ? *extreme : ordinary_value(type, n);
}

}  // namespace varve::generate
