#include "net/grpc/token_calls.h"

#include "net/grpc/asking.h"
#include "service/host_tokens.h"
#include "service/tokens.h"

namespace varve::net {
namespace {

constexpr const char* kTokensService = "varve.v1.Tokens";

Result<v1::CreateTokenResponse> serve_create_token(const service::Host& host,
                                                   const v1::CreateTokenRequest& request,
                                                   Call& call) {
  v1::CreateTokenResponse response;
  VARVE_ASSIGN(*response.mutable_secret(),
               service::create_token(host, request, call.caller()->name, call.stop()));
  return response;
}

Result<v1::RevokeTokenResponse> serve_revoke_token(const service::Host& host,
                                                   const v1::RevokeTokenRequest& request,
                                                   Call& call) {
  VARVE_ASSIGN(const bool revoked,
               service::revoke_token(host, request.name(), call.caller()->name, call.stop()));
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
