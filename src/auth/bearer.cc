#include "auth/bearer.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <array>

namespace varve::auth {
namespace {

constexpr std::string_view kSecretPrefix = "varve_";

using SecretBytes = std::array<unsigned char, 32>;

std::string secret_bytes_in_hex(const SecretBytes& bytes) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

Result<std::string> new_secret() {
  SecretBytes bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) {
    return fail(Code::kIo, "the system gives no random numbers, so no secret can be made");
  }
  return std::string(kSecretPrefix) + secret_bytes_in_hex(bytes);
}

bool holds_a_secret(std::string_view text) {
  constexpr std::size_t kTellingDigits = 24;
  for (std::size_t at = text.find(kSecretPrefix); at != std::string_view::npos;
       at = text.find(kSecretPrefix, at + 1)) {
    const std::string_view digits = text.substr(at + kSecretPrefix.size(), kTellingDigits);
    if (digits.size() == kTellingDigits &&
        digits.find_first_not_of("0123456789abcdef") == std::string_view::npos) {
      return true;
    }
  }
  return false;
}

std::string hash_of_secret(std::string_view secret) {
  // Looking the algorithm up takes longer than hashing.
  static const EVP_MD* const kSha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  SecretBytes hash{};
  VARVE_CHECK(EVP_Digest(secret.data(), secret.size(), hash.data(), nullptr, kSha256, nullptr) ==
              1);
  return secret_bytes_in_hex(hash);
}

std::optional<std::string_view> bearer_secret(std::string_view authorization) {
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase({authorization.data(), authorization.size()},
                                  {kScheme.data(), kScheme.size()})) {
    return std::nullopt;
  }
  const std::size_t start = authorization.find_first_not_of(' ', kScheme.size());
  if (start == std::string_view::npos) return std::nullopt;
  return authorization.substr(start);
}

bool fits_a_header(std::string_view secret) {
  constexpr std::size_t kLongest = 1024;
  return !secret.empty() && secret.size() <= kLongest &&
         std::ranges::all_of(secret, [](char c) { return c > ' ' && c <= '~'; });
}

}  // namespace varve::auth
