#include "cli/access_options.h"

#include <fmt/core.h>

#include <sstream>

#include "auth/bearer.h"
#include "base/secrets.h"
#include "cli/input.h"
#include "cli/text.h"
#include "net/process/connectors.h"
#include "service/token_gate.h"

namespace varve::cli {
namespace {

constexpr std::size_t kShortestServerKey = 32;
constexpr const char* kServerKeyRemedy = "make one with `openssl rand -hex 32`";

}  // namespace

Parameters AccessOptions::parameters() {
  return {{"--server-key-file", "FILE",
           "A secret with every right, which a cluster's servers share; it locks the server",
           [this](std::string_view path) { return read_keys(path); }}};
}

std::string AccessOptions::server_key() const { return keys_.empty() ? "" : keys_.front(); }

Status AccessOptions::read_keys(std::string_view path) {
  const std::string file(path);
  VARVE_ASSIGN(const std::string text, read_text(file));
  keys_.clear();
  std::istringstream lines(text);
  int number = 0;
  for (std::string key; std::getline(lines, key);) {
    ++number;
    key.erase(key.find_last_not_of(" \t\r") + 1);
    if (key.empty()) continue;
    if (key.size() < kShortestServerKey || !auth::fits_a_header(key)) {
      return fail(Code::kInvalid,
                  fmt::format("a server key is {} to 1024 visible ASCII characters, without spaces",
                              kShortestServerKey),
                  fmt::format("{}, line {}", file_label(file), number), kServerKeyRemedy);
    }
    keys_.push_back(key);
  }
  if (!keys_.empty()) return {};
  return fail(Code::kInvalid, "the file holds no key", file_label(file), kServerKeyRemedy);
}

Result<std::unique_ptr<service::Gate>> AccessOptions::open_gate(const engine::Engine& engine,
                                                                const Exposure& exposure) const {
  auto gate = service::make_gate(engine, keys_);
  if (!gate->is_locked() && !exposure.insecure && !exposure.listen.is_loopback()) {
    return fail(
        Code::kInvalid,
        "anyone who can reach " + exposure.listen.text() + " could read and delete every database",
        "--listen",
        "lock the server with --server-key-file or `varve token create`, use a loopback address, "
        "or accept that with --insecure");
  }
  if (gate->is_locked() && exposure.in_cluster && keys_.empty()) {
    return fail(Code::kInvalid,
                "the cluster has tokens, so its other servers would refuse this one", {},
                "give every server the same --server-key-file");
  }
  return gate;
}

// No error quotes what was given, in case that is the token itself.
Result<std::string> read_token_reference(std::string_view reference) {
  if ((!reference.starts_with("env:") && !reference.starts_with("file:")) ||
      holds_a_secret(reference)) {
    return fail(Code::kInvalid, "a token must be given by reference", {},
                "write env:VARIABLE or file:PATH");
  }
  VARVE_ASSIGN(std::string token, net::local_connectors({}).secret(std::string(reference)));
  if (auth::fits_a_header(token)) return token;
  return fail(Code::kInvalid, quote(reference) + " holds no token", {},
              "put there the one line that `varve token create` printed");
}

}  // namespace varve::cli
