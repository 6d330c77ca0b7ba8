#include "net/grpc/token_calls.h"

#include "net/grpc/asking.h"
#include "service/cluster_admin.h"
#include "service/tokens.h"

namespace varve::net {
namespace {

constexpr const char* kTokensService = "varve.v1.Tokens";

service::TokenAdmin token_admin(const service::Host& host, const Call& call) {
  using Access = service::TokenAdmin::Access;
  const bool has_key = host.gate != nullptr && host.gate->has_server_key();
  return {call.caller()->name, has_key ? Access::kServerKey : Access::kTokensOnly};
}

// So that the change holds on whichever server the caller turns to next.
void spread_token_change(const service::Host& host, const Call& call) {
  if (host.admin != nullptr) host.admin->await_others(call.stop());
}

Result<v1::CreateTokenResponse> serve_create_token(const service::Host& host,
                                                   const v1::CreateTokenRequest& request,
                                                   Call& call) {
  const service::TokenAdmin admin = token_admin(host, call);
  if (host.router != nullptr && admin.access != service::TokenAdmin::Access::kServerKey) {
    return fail(Code::kConflict,
                "a token would lock the cluster, and its servers have no key to show each other",
                {}, "restart each with the same --server-key-file, the leader last");
  }
  v1::CreateTokenResponse response;
  VARVE_ASSIGN(*response.mutable_secret(), service::create_token(host.engine, request, admin));
  spread_token_change(host, call);
  return response;
}

Result<v1::RevokeTokenResponse> serve_revoke_token(const service::Host& host,
                                                   const v1::RevokeTokenRequest& request,
                                                   Call& call) {
  VARVE_ASSIGN(const bool revoked,
               service::revoke_token(host.engine, request.name(), token_admin(host, call)));
  spread_token_change(host, call);
  v1::RevokeTokenResponse response;
  response.set_revoked(revoked);
  return response;
}

Result<v1::ListTokensResponse> serve_list_tokens(const service::Host& host,
                                                 const v1::ListTokensRequest& /*request*/,
                                                 const Cancellation& /*stop*/) {
  return service::list_tokens(host.engine);
}

}  // namespace

void add_tokens(Methods& methods, const service::Host& host) {
  ServiceBuilder tokens(methods, kTokensService, host);
  tokens.leader().unary("CreateToken", serve_create_token);
  tokens.leader(Route::kLeaderRepeatable).unary("RevokeToken", serve_revoke_token);
  tokens.unary("ListTokens", serve_list_tokens);
}

Result<std::string> call_create_token(RemoteOptions options,
                                      const v1::CreateTokenRequest& request) {
  ServerList servers(std::move(options));
  auto response = ask<v1::CreateTokenResponse>(servers, ServerList::Effect::kChange, kTokensService,
                                               "CreateToken", request, Cancellation());
  if (response) return response->secret();
  if (response.error().code == Code::kInDoubt) {
    response.error().remedy = "if `varve token list` has it, its secret is lost: revoke it";
  }
  return std::unexpected(std::move(response).error());
}

Result<bool> call_revoke_token(RemoteOptions options, const std::string& name) {
  ServerList servers(std::move(options));
  v1::RevokeTokenRequest request;
  request.set_name(name);
  VARVE_ASSIGN(const auto response, ask<v1::RevokeTokenResponse>(
                                        servers, ServerList::Effect::kRepeatableChange,
                                        kTokensService, "RevokeToken", request, Cancellation()));
  return response.revoked();
}

Result<v1::ListTokensResponse> call_list_tokens(RemoteOptions options) {
  ServerList servers(std::move(options));
  return ask<v1::ListTokensResponse>(servers, ServerList::Effect::kRead, kTokensService,
                                     "ListTokens", v1::ListTokensRequest(), Cancellation());
}

}  // namespace varve::net
