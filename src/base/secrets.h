#pragma once

#include <string>
#include <string_view>

// A last line of defence, for secrets that users put where a name, a path or an address belongs.
// Code that knows a text to be a secret must not quote it at all.
namespace varve {

inline constexpr std::string_view kTokenSecretPrefix = "varve_";

// With "***" for each token's secret, JSON Web Token and password in a URL, even one cut short.
std::string without_secrets(std::string text);

inline bool holds_a_secret(std::string_view text) {
  return without_secrets(std::string(text)) != text;
}

}  // namespace varve
