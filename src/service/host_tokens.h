#pragma once

#include <string>

#include "service/host.h"
#include "wire/varve_tokens.pb.h"

// The changes of service/tokens.h, made on a server that leads. Each gives the cluster's other
// servers a moment to see it, so that it holds on whichever the caller turns to next.
// `author` is the name of the caller's token.
namespace varve::service {

Result<std::string> create_token(const Host& host, const v1::CreateTokenRequest& request,
                                 const std::string& author, const Cancellation& stop);
Result<bool> revoke_token(const Host& host, const std::string& name, const std::string& author,
                          const Cancellation& stop);

}  // namespace varve::service
