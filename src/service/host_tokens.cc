#include "service/host_tokens.h"

#include "service/cluster_admin.h"
#include "service/gate.h"
#include "service/tokens.h"

namespace varve::service {
namespace {

TokenAdmin token_admin_on(const Host& host, const std::string& author) {
  const bool has_key = host.gate != nullptr && host.gate->has_server_key();
  return {author, has_key ? TokenAdmin::Access::kServerKey : TokenAdmin::Access::kTokensOnly};
}

}  // namespace

Result<std::string> create_token(const Host& host, const v1::CreateTokenRequest& request,
                                 const std::string& author, const Cancellation& stop) {
  const TokenAdmin admin = token_admin_on(host, author);
  if (host.router != nullptr && admin.access != TokenAdmin::Access::kServerKey) {
    return fail(Code::kConflict,
                "a token would lock the cluster, and its servers have no key to show each other",
                {}, "restart each with the same --server-key-file, the leader last");
  }
  VARVE_ASSIGN(std::string secret, create_token(host.engine, request, admin));
  if (host.admin != nullptr) host.admin->await_others(stop);
  return secret;
}

Result<bool> revoke_token(const Host& host, const std::string& name, const std::string& author,
                          const Cancellation& stop) {
  VARVE_ASSIGN(const bool revoked, revoke_token(host.engine, name, token_admin_on(host, author)));
  if (host.admin != nullptr) host.admin->await_others(stop);
  return revoked;
}

}  // namespace varve::service
