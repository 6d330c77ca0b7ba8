#pragma once

#include <string>

#include "net/grpc/client.h"
#include "net/grpc/method.h"
#include "service/host.h"
#include "wire/varve_tokens.pb.h"

// Both ends of varve.v1.Tokens. See service/tokens.h.
namespace varve::net {

// `host` must outlive the methods.
void add_tokens(Methods& methods, const service::Host& host);

Result<std::string> call_create_token(RemoteOptions options, const v1::CreateTokenRequest& request);
Result<bool> call_revoke_token(RemoteOptions options, const std::string& name);
Result<v1::ListTokensResponse> call_list_tokens(RemoteOptions options);

}  // namespace varve::net
