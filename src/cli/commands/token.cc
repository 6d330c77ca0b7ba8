#include <fmt/format.h>

#include <array>

#include "cli/client/client_command.h"
#include "cli/output/output.h"
#include "cli/values.h"
#include "net/grpc/token_calls.h"
#include "service/tokens.h"

namespace varve::cli {
namespace {

using edn::Form;

constexpr std::array kGrantedRights = {v1::RIGHT_READ, v1::RIGHT_WRITE, v1::RIGHT_ADMIN};

Parameter token_name_argument(std::string& target) {
  return {"NAME", "", "The token's name, which its transactions are stamped with",
          into(target, parse_utf8), Parameter::Use::kRequired};
}

class TokenCreate final : public ClientCommand {
  Parameters own_parameters() override {
    return {token_name_argument(*request_.mutable_name()),
            grant("--read", "Query this database, or '*' for all", v1::RIGHT_READ),
            grant("--write", "Also transact, and change the schema", v1::RIGHT_WRITE),
            grant("--admin", "Also create, copy and delete it; with '*', run the server",
                  v1::RIGHT_ADMIN)};
  }

  Parameter grant(std::string_view name, std::string_view help, v1::Right right) {
    return {name, "DB", help,
            [this, right](std::string_view database) {
              v1::Grant& added = *request_.add_grants();
              added.set_right(right);
              return into(*added.mutable_database(), parse_utf8)(database);
            },
            Parameter::Use::kRepeated};
  }

  [[nodiscard]] Status validate() const override {
    if (!request_.grants().empty()) return ClientCommand::validate();
    return fail(Code::kInvalid, "the token would have no rights", {},
                "give --read, --write or --admin, with a database's name or '*'");
  }

  // So that a server can be locked before it first starts.
  Status prepare(engine::Options& options) override {
    options.create = true;
    return {};
  }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(const std::string secret, session.engine != nullptr
                                               ? service::create_token(*session.engine, request_)
                                               : net::call_create_token(*session.remote, request_));
    const std::string created = "created the token " + request_.name();
    if (const Status shown = show_secret(session.format, secret); !shown) {
      const std::string& cause = shown.error().cause;
      return fail(Code::kIo,
                  fmt::format("{}, but its secret is lost, since it could not be printed: {}",
                              created, cause.empty() ? "the pipe is closed" : cause),
                  {}, "make another, with --data if this was the only admin, and revoke this one");
    }
    if (session.format == Format::kTable) tell(created + "; its secret is shown only this once");
    return {};
  }

  [[nodiscard]] Status show_secret(Format format, const std::string& secret) const {
    VARVE_TRY(format == Format::kTable
                  ? write_out(secret + '\n')
                  : print_record(format, {{"name", Form::string(request_.name())},
                                          {"secret", Form::string(secret)}}));
    return flush_out();
  }

  v1::CreateTokenRequest request_;
};

class TokenList final : public ClientCommand {
  Status execute(const Session& session) override {
    VARVE_ASSIGN(const v1::ListTokensResponse listed, session.engine != nullptr
                                                          ? service::list_tokens(*session.engine)
                                                          : net::call_list_tokens(*session.remote));
    const auto printer = records_printer(
        session.format, {"name", "read", "write", "admin", "created", "creator", "revoked"});
    for (const v1::Token& token : listed.tokens()) {
      std::vector<Form> row = {Form::string(token.name())};
      for (const v1::Right right : kGrantedRights) {
        row.push_back(granted(token, right, session.format));
      }
      row.push_back(instant_form(token.created()));
      row.push_back(text_or_nil(token.creator()));
      row.push_back(token.has_revoked() ? instant_form(token.revoked()) : Form());
      VARVE_TRY(printer->row(row));
    }
    return printer->finish();
  }

  // The databases on which the token has just this right.
  static Form granted(const v1::Token& token, v1::Right right, Format format) {
    std::vector<std::string> names;
    for (const v1::Grant& grant : token.grants()) {
      if (grant.right() == right) names.push_back(grant.database());
    }
    return nests(format) ? texts_form(names) : text_or_nil(fmt::to_string(fmt::join(names, " ")));
  }
};

class TokenRevoke final : public ClientCommand {
  Parameters own_parameters() override { return {token_name_argument(name_)}; }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(const bool revoked, session.engine != nullptr
                                         ? service::revoke_token(*session.engine, name_)
                                         : net::call_revoke_token(*session.remote, name_));
    return print_outcome(session.format,
                         revoked ? "revoked " + name_ : name_ + " is revoked already",
                         {{"name", Form::string(name_)}, {"revoked", Form::boolean(revoked)}});
  }

  std::string name_;
};

const Registration kTokenGroup({"token", "Say who may use a server", "varve token list"});
const Registration kTokenCreate({"token create",
                                 "Make a token and print its secret; the first locks the server",
                                 "varve token create web --write shop --read stock",
                                 make<TokenCreate>});
const Registration kTokenList({"token list", "Show each token's rights, but never its secret",
                               "varve token list --format json", make<TokenList>});
const Registration kTokenRevoke({"token revoke", "End a token for good, and its open streams",
                                 "varve token revoke web", make<TokenRevoke>});

}  // namespace
}  // namespace varve::cli
