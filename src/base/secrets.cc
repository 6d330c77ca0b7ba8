#include "base/secrets.h"

#include <algorithm>

namespace varve {
namespace {

constexpr std::string_view kEndsOfWord = " \t\r\n\"";

// Part of a text. It is empty where there is no secret.
struct SecretSpan {
  std::size_t start = 0;
  std::size_t size = 0;
};

std::size_t run_of(std::string_view text, std::string_view characters) {
  return std::min(text.find_first_not_of(characters), text.size());
}

// Each of these is given what follows its mark, up to the end of the word.

SecretSpan after_token_prefix(std::string_view rest) {
  // More than a name is likely to have, and too few to help a guesser.
  constexpr std::size_t kTellingDigits = 20;
  const std::size_t digits = run_of(rest, "0123456789abcdef");
  return {0, digits >= kTellingDigits ? digits : 0};
}

SecretSpan after_jwt_start(std::string_view rest) {
  const std::string_view parts = rest.substr(
      0, run_of(rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_."));
  return {0, parts.contains(".ey") ? parts.size() : 0};
}

// A password may hold slashes and @ signs of its own.
SecretSpan after_url_scheme(std::string_view rest) {
  const std::size_t colon = rest.find_first_of(":/[");
  if (colon == std::string_view::npos || rest[colon] != ':') return {};
  const std::string_view after = rest.substr(colon + 1);
  const std::size_t digits = run_of(after, "0123456789");
  const bool is_port = digits > 0 && digits <= 5 && after.find_first_of("/;,:.", digits) == digits;
  if (is_port) return {};
  const std::size_t end = after.contains('@') ? after.rfind('@') : after.rfind("...");
  return {colon + 1, end == std::string_view::npos ? 0 : end};
}

SecretSpan after_password_key(std::string_view rest) {
  return {0, std::min(rest.find('&'), rest.size())};
}

void mask_after(std::string& text, std::string_view mark, SecretSpan (*find)(std::string_view)) {
  // These bound the work on a text that is all marks.
  constexpr std::size_t kLongestWord = 8192;
  constexpr int kMostMisses = 256;
  int misses = 0;
  std::string masked;
  std::size_t copied = 0;
  for (std::size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at)) {
    at += mark.size();
    const std::string_view rest = std::string_view(text).substr(at, kLongestWord);
    const SecretSpan secret = find(rest.substr(0, rest.find_first_of(kEndsOfWord)));
    if (secret.size == 0 && ++misses == kMostMisses) break;
    if (secret.size == 0) continue;
    masked.append(text, copied, at + secret.start - copied).append("***");
    at = copied = at + secret.start + secret.size;
  }
  if (copied > 0) text = masked.append(text, copied);
}

}  // namespace

std::string without_secrets(std::string text) {
  mask_after(text, kTokenSecretPrefix, after_token_prefix);
  mask_after(text, "eyJ", after_jwt_start);
  mask_after(text, "://", after_url_scheme);
  mask_after(text, "password=", after_password_key);
  return text;
}

}  // namespace varve
