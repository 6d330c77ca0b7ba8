#include "service/token_gate.h"

#include <fmt/core.h>

#include <array>
#include <map>
#include <mutex>

#include "auth/bearer.h"
#include "engine/catalog.h"
#include "engine/engine.h"
#include "service/token_records.h"

namespace varve::service {
namespace {

// Who may come in, as of one catalog. It never changes.
struct TokenTable {
  using Callers = std::map<std::string, Caller, std::less<>>;

  engine::Definitions source;
  bool locked = false;
  Callers by_hash;  // revoked ones too, so that they can be told so
  Callers live;     // by name

  void add(const std::string& hash, auth::Principal principal, bool revoked) {
    const Caller caller = std::make_shared<const auth::Principal>(std::move(principal));
    by_hash.emplace(hash, caller);
    if (!revoked) live.emplace(caller->name, caller);
  }
};

std::unexpected<Error> token_needed(std::string cause) {
  return fail(Code::kUnauthenticated, std::move(cause), {},
              "give a token from `varve token create` as --token, VARVE_TOKEN or the header "
              "`Authorization: Bearer TOKEN`");
}

std::unexpected<Error> no_token_given() { return token_needed("this server needs a token"); }

std::unexpected<Error> token_revoked(const std::string& name) {
  return fail(Code::kUnauthenticated, fmt::format("the token {} has been revoked", name), {},
              "ask an admin for a new one");
}

Status check_right(const auth::Principal& caller, auth::Right right, std::string_view database) {
  if (caller.right_on(database) >= right) return {};
  constexpr std::array kRightNames = {"no", "read", "write", "admin"};
  const char* const needed = kRightNames[std::to_underlying(right)];
  const bool every = database == auth::kEveryDatabase;
  const bool may_be_shown = engine::check_database_name(database).has_value();
  const std::string_view shown = every ? "'*'" : may_be_shown ? database : "DB";
  return fail(Code::kForbidden,
              fmt::format("the token {} lacks the right to {} {}", caller.name,
                          right == auth::Right::kAdmin ? "administer" : needed,
                          every          ? "every database"
                          : may_be_shown ? database
                                         : "a database of that name"),
              {}, fmt::format("use a token that was made with --{} {}", needed, shown));
}

class TokenGate final : public Gate {
 public:
  TokenGate(const engine::Engine& engine, const std::vector<std::string>& server_keys)
      : engine_(engine) {
    for (const std::string& key : server_keys) key_hashes_.push_back(auth::hash_of_secret(key));
  }

  [[nodiscard]] bool is_locked() const override { return table()->locked; }
  [[nodiscard]] bool has_server_key() const override { return !key_hashes_.empty(); }

  // Only hashes are compared, so the time that it takes tells nothing of any secret.
  [[nodiscard]] Result<Caller> identify(std::string_view authorization) const override {
    const auto now = table();
    if (!now->locked) return open_gate().identify({});
    if (authorization.empty()) return no_token_given();
    const std::optional<std::string_view> secret = auth::bearer_secret(authorization);
    if (!secret) return token_needed("the Authorization header holds no bearer token");
    const auto found = now->by_hash.find(auth::hash_of_secret(*secret));
    if (found == now->by_hash.end()) {
      return fail(Code::kUnauthenticated, "this server does not know the token", {},
                  "give the secret just as `varve token create` printed it, not the token's name, "
                  "and check that it was made on this server or cluster");
    }
    if (!now->live.contains(found->second->name)) return token_revoked(found->second->name);
    return found->second;
  }

  [[nodiscard]] Result<Caller> caller_named(std::string_view name) const override {
    const auto now = table();
    if (!now->locked) return open_gate().identify({});
    if (const auto found = now->live.find(name); found != now->live.end()) return found->second;
    if (name.empty()) return no_token_given();
    return now->source.contains(name) ? token_revoked(std::string(name))
                                      : token_needed("the leader does not know the token");
  }

  [[nodiscard]] Status check(const Caller& caller, Operation operation,
                             std::string_view database) const override {
    const Requirement needed = requirement_of(operation);
    if (needed.scope == Scope::kNothing) return {};
    const auto now = table();
    if (!now->locked) return {};
    // A nameless caller came in before the gate locked.
    if (!caller || caller->name.empty()) return no_token_given();
    if (!now->live.contains(caller->name)) return token_revoked(caller->name);
    if (needed.scope != Scope::kServerKey) {
      return check_right(*caller, needed.right,
                         needed.scope == Scope::kDatabase ? database : auth::kEveryDatabase);
    }
    if (caller->name == kServerCaller) return {};
    return fail(Code::kForbidden, "only the cluster's own servers may make this call");
  }

  void audit(const Caller& caller, Operation operation, std::string_view database,
             const Status& outcome) const override {
    log_action(caller, operation, database, {}, outcome);
  }

 private:
  [[nodiscard]] std::shared_ptr<const TokenTable> table() const {
    const std::scoped_lock lock(mutex_);
    // The version is read first, so the tokens are at least that new.
    const std::uint64_t version = engine_.catalog_version();
    if (table_ && version == version_) return table_;
    engine::Definitions tokens = engine_.server_definitions(kTokenKind);
    if (!table_ || tokens != table_->source) table_ = read_table(std::move(tokens));
    version_ = version;
    return table_;
  }

  [[nodiscard]] std::shared_ptr<const TokenTable> read_table(engine::Definitions tokens) const {
    auto table = std::make_shared<TokenTable>(TokenTable{std::move(tokens)});
    table->locked = has_server_key() || !table->source.empty();
    const auth::Principal server{std::string(kServerCaller),
                                 {{std::string(auth::kEveryDatabase), auth::Right::kAdmin}}};
    for (const std::string& hash : key_hashes_) table->add(hash, server, false);
    for (const auto& [name, text] : table->source) {
      // One that cannot be read lets nobody in, and still locks the gate.
      const Result<v1::TokenRecord> record = parse_token_record(text);
      if (!record) continue;
      table->add(record->sha256(), principal_of(record->token()), record->token().has_revoked());
    }
    return table;
  }

  const engine::Engine& engine_;
  std::vector<std::string> key_hashes_;

  mutable std::mutex mutex_;
  mutable std::uint64_t version_ = 0;
  mutable std::shared_ptr<const TokenTable> table_;
};

}  // namespace

std::unique_ptr<Gate> make_gate(const engine::Engine& engine,
                                const std::vector<std::string>& server_keys) {
  return std::make_unique<TokenGate>(engine, server_keys);
}

}  // namespace varve::service
