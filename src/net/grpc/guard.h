#pragma once

#include "net/grpc/method.h"
#include "service/gate.h"

namespace varve::net {

// Puts each handler behind its rule (rules.h), and logs admins' actions. It fails if a method has
// no rule, and the transport serves none that has not been through here.
// The gate must outlive the methods.
Status guard(Methods& methods, const service::Gate& gate);

}  // namespace varve::net
