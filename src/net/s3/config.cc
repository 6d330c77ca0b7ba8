#include "net/s3/config.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/parse_number.h"

namespace varve::net::s3 {
namespace {

// Of S3's 1,024 bytes for a key, the rest is for a blob's name.
constexpr std::size_t kMaxPrefixBytes = 768;
constexpr int kMostAttempts = 100;

bool is_word(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char c) {
    return absl::ascii_isalnum(c) || punctuation.contains(static_cast<char>(c));
  });
}

bool is_visible(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return absl::ascii_isgraph(c); });
}

std::string_view without_end_slashes(std::string_view text) {
  return text.substr(0, text.find_last_not_of('/') + 1);
}

struct Variable {
  const char* name;
  std::string value;
};

Variable first_set(const Environment& environment, const char* name, const char* fallback) {
  std::string value = environment(name);
  if (value.empty()) return {fallback, environment(fallback)};
  return {name, std::move(value)};
}

Status read_url(std::string_view url, Config& config) {
  constexpr const char* kRemedy = "write s3://bucket/prefix";
  if (!is_url(url)) return fail(Code::kInvalid, "this is not an S3 URL", {}, kRemedy);
  const std::string_view path = without_end_slashes(url.substr(url.find("//") + 2));
  const std::size_t slash = std::min(path.find('/'), path.size());
  config.bucket = path.substr(0, slash);
  if (!is_word(config.bucket, ".-_") || config.bucket.starts_with('.')) {
    // The URL is not shown, since it may hold keys.
    return fail(Code::kInvalid, "an S3 URL must begin with a bucket's name", {},
                "write s3://bucket/prefix, and give keys and the endpoint in AWS_* variables");
  }
  if (slash == path.size()) return {};
  config.prefix = std::string(path.substr(slash + 1)) + "/";
  const std::string parts = "/" + config.prefix;
  if (parts.contains("//") || parts.contains("/./") || parts.contains("/../")) {
    return fail(Code::kInvalid, "a part of the prefix is empty, \".\" or \"..\"", std::string(url),
                kRemedy);
  }
  if (config.prefix.size() <= kMaxPrefixBytes) return {};
  return fail(Code::kInvalid, fmt::format("the prefix is longer than {} bytes", kMaxPrefixBytes),
              std::string(url));
}

Status read_credentials(const Environment& environment, Config& config) {
  const auto read = [&](const char* name, bool required) -> Result<std::string> {
    std::string value = environment(name);
    if (required && value.empty()) {
      return fail(Code::kInvalid, fmt::format("{} is not set", name), config.place(),
                  "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; profiles and instance roles "
                  "are not read");
    }
    if (is_visible(value)) return value;
    return fail(Code::kInvalid, "it holds a space, a line break or a character outside ASCII",
                name);
  };
  VARVE_ASSIGN(config.key_id, read("AWS_ACCESS_KEY_ID", true));
  VARVE_ASSIGN(config.secret, read("AWS_SECRET_ACCESS_KEY", true));
  VARVE_ASSIGN(config.session_token, read("AWS_SESSION_TOKEN", false));
  return {};
}

Status read_region(const Environment& environment, Config& config) {
  const auto [name, region] = first_set(environment, "AWS_REGION", "AWS_DEFAULT_REGION");
  config.region = region.empty() ? "us-east-1" : region;
  if (is_word(config.region, "-_")) return {};
  return fail(Code::kInvalid, "this is not a region's name", name, "write one such as eu-west-1");
}

std::string amazon_url(const Config& config) {
  const std::string host = fmt::format("s3.{}.amazonaws.com{}", config.region,
                                       config.region.starts_with("cn-") ? ".cn" : "");
  // Amazon's certificates cover one more label, and hosts have no case.
  if (is_word(config.bucket, "-") && config.bucket == absl::AsciiStrToLower(config.bucket)) {
    return fmt::format("https://{}.{}/", config.bucket, host);
  }
  return fmt::format("https://{}/{}/", host, config.bucket);
}

Status read_endpoint(const Environment& environment, Config& config) {
  const auto [name, value] = first_set(environment, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
  if (value.empty()) {
    config.bucket_url = amazon_url(config);
    return {};
  }
  const std::string_view endpoint = without_end_slashes(value);
  const bool has_scheme = endpoint.starts_with("http://") || endpoint.starts_with("https://");
  if (!has_scheme || !is_word(endpoint, ":/.-_~[]")) {
    return fail(Code::kInvalid, "this is not an endpoint's URL", name,
                "write https://HOST[:PORT] or http://HOST[:PORT], with no keys in it");
  }
  config.bucket_url = fmt::format("{}/{}/", endpoint, config.bucket);
  return {};
}

Status read_attempts(const Environment& environment, Config& config) {
  constexpr const char* kName = "AWS_MAX_ATTEMPTS";
  const std::string text = environment(kName);
  if (text.empty()) return {};
  const int attempts = parse_number<int>(text).value_or(0);
  if (attempts < 1) {
    return fail(Code::kInvalid, "this is not a number above 0", kName);
  }
  config.max_attempts = std::min(attempts, kMostAttempts);
  return {};
}

}  // namespace

std::string process_environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Result<Config> configure(std::string_view url, const Environment& environment) {
  Config config;
  VARVE_TRY(read_url(url, config));
  VARVE_TRY(read_credentials(environment, config));
  VARVE_TRY(read_region(environment, config));
  VARVE_TRY(read_endpoint(environment, config));
  VARVE_TRY(read_attempts(environment, config));
  config.ca_bundle = environment("AWS_CA_BUNDLE");
  return config;
}

}  // namespace varve::net::s3
