#include "cli/options/access_options.h"

#include <fmt/core.h>

#include <filesystem>
#include <sstream>

#include "auth/bearer.h"
#include "base/logging.h"
#include "base/secrets.h"
#include "cli/input/input.h"
#include "cli/text.h"
#include "net/process/connectors.h"
#include "service/token_gate.h"

namespace varve::cli {
namespace {

constexpr std::size_t kShortestServerKey = 32;
// With a token's prefix, it is masked wherever it is pasted by mistake.
constexpr const char* kServerKeyRemedy = "make one with `echo varve_$(openssl rand -hex 32)`";

bool could_be_a_server_key(std::string_view text) {
  return text.size() >= kShortestServerKey && auth::fits_a_header(text);
}

bool is_readable_by_all(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  return fs::is_regular_file(status) &&
         (status.permissions() & fs::perms::others_read) != fs::perms::none;
}

Result<std::string> read_key_file(const std::string& path) {
  Result<std::string> text = read_text(path);
  // A settings file has put its own folder before the name.
  if (text || !could_be_a_server_key(std::filesystem::path(path).filename().string())) return text;
  return fail(text.error().code, text.error().cause, "--server-key-file",
              "give the name of a file, not the key itself");
}

}  // namespace

Parameters AccessOptions::parameters() {
  return {{"--server-key-file", "FILE",
           "A secret with every right, which a cluster's servers share; it locks the server",
           [this](std::string_view path) { return read_keys(path); }}};
}

std::string AccessOptions::server_key() const { return keys_.empty() ? "" : keys_.front(); }

Status AccessOptions::read_keys(std::string_view path) {
  key_file_ = path;
  VARVE_ASSIGN(const std::string text, read_key_file(key_file_));
  keys_.clear();
  std::istringstream lines(text);
  int number = 0;
  for (std::string key; std::getline(lines, key);) {
    ++number;
    key.erase(key.find_last_not_of(" \t\r") + 1);
    if (key.empty()) continue;
    if (!could_be_a_server_key(key)) {
      return fail(Code::kInvalid,
                  fmt::format("a server key is {} to 1024 visible ASCII characters, without spaces",
                              kShortestServerKey),
                  fmt::format("{}, line {}", file_label(key_file_), number), kServerKeyRemedy);
    }
    keys_.push_back(key);
  }
  if (!keys_.empty()) return {};
  return fail(Code::kInvalid, "the file holds no key", file_label(key_file_), kServerKeyRemedy);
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
  if (is_readable_by_all(key_file_)) {
    report(Severity::kWarning,
           key_file_ + ": every user of this machine may read the server key; run chmod o-r on it");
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
