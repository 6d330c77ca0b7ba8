#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/options/sync_key.h"
#include "cli/output/output.h"
#include "cli/output/printer.h"
#include "cli/text.h"
#include "cli/values.h"
#include "edn/json.h"

namespace varve::cli {
namespace {

using edn::Form;

Result<std::string> claim_string(std::string_view text) {
  VARVE_ASSIGN(std::string checked, parse_utf8(text));
  return edn::to_json(Form::string(std::move(checked)));
}

// The text itself if it is JSON, and otherwise a string that holds it.
Result<std::string> claim_json(std::string_view text) {
  return nlohmann::json::accept(text) ? std::string(text) : claim_string(text);
}

class SyncToken final : public Command {
 public:
  Parameters parameters() override {
    using Use = Parameter::Use;
    return {
        {"--sub", "USER", "The user, whom rules know as auth.sub", string_claim("sub"),
         Use::kRequired},
        {"--key-file", "FILE", "The server's secret, or the private key in PEM", into(key_file_),
         Use::kRequired},
        {"--alg", "ALG", "As the server's --sync-alg (HS256)",
         into(settings_.algorithm, parse_jwt_algorithm)},
        {"--db", "DB", "The database, if more than one syncs", string_claim("db")},
        {"--claim", "NAME=VALUE", "For rules, as auth.NAME. VALUE is JSON, or else a string",
         [this](std::string_view text) { return add_claim(text); }, Use::kRepeated},
        {"--expires-in", "DURATION", "How long it is valid (1h)",
         into(lifetime_, duration_parser("1s", "36500d"))},
        {"--issuer", "TEXT", "As the server's --sync-issuer", into_utf8(settings_.issuer)},
        {"--audience", "TEXT", "As the server's --sync-audience", into_utf8(settings_.audience)},
        format_option(format_)};
  }

  Status run() override {
    VARVE_ASSIGN(const auth::JwtKey key, load_jwt_key(settings_, key_file_));
    VARVE_ASSIGN(const std::string token, key.sign(claims_, system_clock().now(), lifetime_));
    if (format_ == Format::kTable) return write_out(token + '\n');
    return print_record(format_, {{"token", Form::string(token)}});
  }

 private:
  Setter string_claim(const char* name) {
    return [this, name](std::string_view text) -> Status {
      if (text.empty()) return fail(Code::kInvalid, "the value is empty");
      VARVE_ASSIGN(claims_[name], claim_string(text));
      return {};
    };
  }

  Status add_claim(std::string_view text) {
    constexpr std::array<std::string_view, 6> kOwn{"sub", "db", "iat", "exp", "iss", "aud"};
    const std::size_t sign = text.find('=');
    if (sign == 0 || sign == std::string_view::npos) {
      return fail(Code::kInvalid, quote(text) + " is not NAME=VALUE", {}, "write it like team=7");
    }
    const std::string_view name = text.substr(0, sign);
    if (std::ranges::count(kOwn, name) != 0) {
      return fail(Code::kInvalid, quote(name) + " is not set this way", {},
                  "use --sub, --db, --expires-in, --issuer or --audience");
    }
    VARVE_TRY(parse_utf8(name));
    VARVE_ASSIGN(std::string json, claim_json(text.substr(sign + 1)));
    if (claims_.emplace(name, std::move(json)).second) return {};
    return fail(Code::kInvalid, quote(name) + " is set twice");
  }

  std::string key_file_;
  auth::JwtSettings settings_;
  auth::Claims claims_;
  Millis lifetime_ = Millis{3600} * 1000;
  Format format_ = Format::kTable;
};

const Registration kSyncToken({"sync token", "Sign a token for a user; this needs no server",
                               "varve sync token --sub u1 --key-file sync.key --claim team=7",
                               make<SyncToken>});

}  // namespace
}  // namespace varve::cli
