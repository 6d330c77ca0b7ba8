#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

// A bigdec as a machine word, its digits without the point, for those that compute with many.
// decimal.cc lays out the stored text that is read here.
namespace varve {

inline constexpr int kMaxFixedScale = 18;
inline constexpr std::int64_t kNotFixed = INT64_MIN;

inline constexpr auto kFixedPowers = [] {
  std::array<std::int64_t, kMaxFixedScale + 1> powers = {1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

// The scale of a bigdec's stored text, if read_fixed() can read it.
inline int fixed_scale(std::string_view text) { return static_cast<std::uint8_t>(text.back()); }

// The number times 10^scale. kNotFixed unless it has just that scale and at most 16 digits.
// `scale` is at most kMaxFixedScale. How many digits there are costs hardly a branch.
inline std::int64_t read_fixed(std::string_view text, int scale) {
  static_assert(std::endian::native == std::endian::little);
  const auto byte = [&](int at) { return std::uint64_t{static_cast<std::uint8_t>(text[at])}; };
  const auto four = [&](int at) {
    std::uint32_t bytes = 0;
    std::memcpy(&bytes, text.data() + at, sizeof bytes);
    return std::uint64_t{bytes};
  };
  const int pairs = static_cast<int>(text.size()) - 2;
  if (pairs > 8 || fixed_scale(text) != scale) return kNotFixed;
  if (pairs == 0) return 0;

  // The pairs of digits, a byte each, with the last in the top byte.
  const int unused = 64 - 8 * pairs;
  const std::uint64_t mask = UINT64_MAX << unused;
  const std::uint64_t flip = byte(0) < 0x80 ? UINT64_MAX : 0;
  std::uint64_t n = pairs >= 3 ? four(1) << unused | four(pairs - 3) << 32
                               : byte(pairs) << 56 | byte(pairs - 1) << 48;
  n = (n ^ flip) & mask;
  const int digits = static_cast<int>((byte(0) ^ flip) & 0xff) - 0xc0 + scale;
  const bool ends_last = (n & 0x0101'0101'0101'0101) == (mask & 0x0001'0101'0101'0101);
  if (!ends_last || digits > 16 || digits < 2 * pairs - 1) return kNotFixed;

  n = n >> 1 & 0x7f7f'7f7f'7f7f'7f7f;
  n = (n & 0x00ff'00ff'00ff'00ff) * 100 + (n >> 8 & 0x00ff'00ff'00ff'00ff);
  n = (n & 0x0000'ffff'0000'ffff) * 10'000 + (n >> 16 & 0x0000'ffff'0000'ffff);
  n = (n & 0xffff'ffff) * 100'000'000 + (n >> 32);
  n = n * kFixedPowers[digits - 2 * pairs + 1] / 10;
  return static_cast<std::int64_t>((n ^ flip) - flip);
}

}  // namespace varve
