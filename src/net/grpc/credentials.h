#pragma once

#include <optional>
#include <string>

#include "base/tls.h"

namespace varve::net {

// How a client, or a server that calls another, secures its calls.
struct Credentials {
  std::string token;            // may be empty
  std::optional<TlsTrust> tls;  // without it, in the clear
};

struct GrpcSecurity {
  std::optional<TlsIdentity> identity;  // without it, the server speaks in the clear
  Credentials within_cluster;
  TlsTrust trust;  // for other clusters that speak TLS, even if this one does not
};

}  // namespace varve::net
