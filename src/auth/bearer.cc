#include "auth/bearer.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <array>

#include "base/secrets.h"

namespace varve::auth {
namespace {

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
  return std::string(kTokenSecretPrefix) + secret_bytes_in_hex(bytes);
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
