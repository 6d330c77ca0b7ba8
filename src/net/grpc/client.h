#pragma once

#include <memory>
#include <string>
#include <vector>

#include "service/service.h"

namespace varve::net {

// The operations on the first of `addresses` that answers. Errors arrive with their code, cause,
// place and remedy; with no server they are Code::kUnavailable. `token` may be empty.
std::unique_ptr<service::Service> remote_service(std::vector<std::string> addresses,
                                                 std::string token);

}  // namespace varve::net
