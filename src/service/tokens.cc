#include "service/tokens.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "auth/bearer.h"
#include "base/secrets.h"
#include "engine/catalog.h"
#include "engine/engine.h"
#include "service/gate.h"
#include "service/token_records.h"

namespace varve::service {
namespace {

constexpr std::size_t kMaxTokens = 10'000;
constexpr std::size_t kMaxTokenName = 64;
constexpr std::size_t kMaxGrants = 256;

// No error quotes a bad name, which may be a secret in the wrong place.
Status check_token_name(const std::string& name) {
  if (holds_a_secret(name)) {
    return fail(Code::kInvalid, "that looks like a token's secret, not like its name", {},
                "see `varve token list` for the names");
  }
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("-_.@").contains(c);
  };
  if (name.empty() || name.size() > kMaxTokenName || !absl::ascii_isalnum(name.front()) ||
      !std::ranges::all_of(name, allowed)) {
    return fail(Code::kInvalid, "that is not a valid name for a token", {},
                fmt::format("use 1 to {} ASCII letters, digits, -, _, . and @, beginning with a "
                            "letter or digit",
                            kMaxTokenName));
  }
  if (absl::AsciiStrToLower(name) != kServerCaller) return {};
  return fail(Code::kInvalid, "this name stands for the server key, and is no token's", name);
}

// With each database once, at its highest right.
Result<v1::Token> token_asked_for(const v1::CreateTokenRequest& request) {
  VARVE_TRY(check_token_name(request.name()));
  std::map<std::string, v1::Right> rights;
  for (const v1::Grant& grant : request.grants()) {
    if (holds_a_secret(grant.database())) {
      return fail(Code::kInvalid, "a grant names what looks like a secret, not like a database");
    }
    if (grant.database() != auth::kEveryDatabase) {
      VARVE_TRY(engine::check_database_name(grant.database()));
    }
    if (!v1::Right_IsValid(grant.right()) || grant.right() == v1::RIGHT_UNSPECIFIED) {
      return fail(Code::kInvalid, "a grant's right is not read, write or admin", grant.database());
    }
    v1::Right& right = rights[grant.database()];
    right = std::max(right, grant.right());
  }
  if (rights.empty()) {
    return fail(Code::kInvalid, "the token would have no rights", {},
                "give --read, --write or --admin, with a database's name or '*'");
  }
  if (rights.size() > kMaxGrants) {
    return fail(Code::kLimit, fmt::format("a token names at most {} databases", kMaxGrants), {},
                "use '*', or several tokens");
  }
  v1::Token token;
  token.set_name(request.name());
  for (const auto& [database, right] : rights) {
    v1::Grant& grant = *token.add_grants();
    grant.set_database(database);
    grant.set_right(right);
  }
  return token;
}

bool administers_server(const v1::Token& token) {
  return !token.has_revoked() &&
         principal_of(token).right_on(auth::kEveryDatabase) == auth::Right::kAdmin;
}

bool has_server_admin(const engine::Definitions& tokens) {
  return std::ranges::any_of(tokens, [](const auto& stored) {
    const Result<v1::TokenRecord> record = parse_token_record(stored.second);
    return record && administers_server(record->token());
  });
}

Status check_room_for(const v1::Token& token, const engine::Definitions& tokens,
                      const TokenAdmin& admin) {
  if (tokens.contains(token.name())) {
    return fail(Code::kConflict, fmt::format("there is or was a token {}", token.name()), {},
                "choose another name: transactions are stamped with it, so none is used twice");
  }
  if (tokens.size() >= kMaxTokens) {
    return fail(Code::kLimit,
                fmt::format("a server has at most {} tokens, revoked ones too", kMaxTokens));
  }
  if (!tokens.empty() || admin.access == TokenAdmin::Access::kServerKey ||
      administers_server(token)) {
    return {};
  }
  return fail(Code::kConflict,
              "the first token locks the server, and this one could not make any other", {},
              "begin with `varve token create NAME --admin '*'`");
}

}  // namespace

Result<std::string> create_token(engine::Engine& engine, const v1::CreateTokenRequest& request,
                                 const TokenAdmin& admin) {
  VARVE_ASSIGN(v1::Token token, token_asked_for(request));
  token.set_created(engine.options().clock->now());
  token.set_creator(admin.name);
  VARVE_ASSIGN(std::string secret, auth::new_secret());
  VARVE_TRY(engine.edit_server_definitions(kTokenKind, [&](engine::Definitions& tokens) -> Status {
    VARVE_TRY(check_room_for(token, tokens, admin));
    tokens[token.name()] = print_token_record(token, auth::hash_of_secret(secret));
    return {};
  }));
  return secret;
}

Result<std::string> create_token(engine::Engine& engine, const std::string& name,
                                 const auth::Grants& grants, const TokenAdmin& admin) {
  v1::CreateTokenRequest request;
  request.set_name(name);
  for (const auto& [database, right] : grants) {
    v1::Grant& grant = *request.add_grants();
    grant.set_database(database);
    grant.set_right(static_cast<v1::Right>(right));
  }
  return create_token(engine, request, admin);
}

Result<bool> revoke_token(engine::Engine& engine, const std::string& name,
                          const TokenAdmin& admin) {
  VARVE_TRY(check_token_name(name));
  bool was_live = false;
  VARVE_TRY(engine.edit_server_definitions(kTokenKind, [&](engine::Definitions& tokens) -> Status {
    const auto found = tokens.find(name);
    if (found == tokens.end()) {
      return fail(Code::kNotFound, "there is no token " + name, {}, "see `varve token list`");
    }
    VARVE_ASSIGN(v1::TokenRecord record, parse_token_record(found->second));
    v1::Token& token = *record.mutable_token();
    was_live = !token.has_revoked();
    if (!was_live) return {};
    const bool was_admin = administers_server(token);
    token.set_revoked(engine.options().clock->now());
    found->second = print_token_record(token, record.sha256());
    if (!was_admin || admin.access != TokenAdmin::Access::kTokensOnly || has_server_admin(tokens)) {
      return {};
    }
    return fail(Code::kConflict, name + " is the last token that can manage tokens", {},
                "first make another with `varve token create NAME --admin '*'`");
  }));
  return was_live;
}

Result<v1::ListTokensResponse> list_tokens(const engine::Engine& engine) {
  v1::ListTokensResponse response;
  for (const auto& [name, text] : engine.server_definitions(kTokenKind)) {
    VARVE_ASSIGN(const v1::TokenRecord record, parse_token_record(text));
    *response.add_tokens() = record.token();
  }
  return response;
}

}  // namespace varve::service
