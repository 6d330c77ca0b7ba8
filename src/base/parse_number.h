#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace varve {

// Nothing unless all of `text` is a decimal number that fits, with no space and no plus sign.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace varve
