#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "base/clock.h"
#include "net/grpc/method.h"
#include "net/grpc/server.h"

namespace varve::net {

struct TransportOptions {
  std::size_t max_message_bytes = 0;
  // How long a call of Lane::kRequests may hold its thread for a client that reads nothing.
  Millis max_stall = 0;
  std::optional<TlsIdentity> identity;
};

// Serves `methods` at `listen`, which is "host:port". Any other method is UNIMPLEMENTED.
Result<std::unique_ptr<GrpcServer>> serve_methods(Methods methods, const std::string& listen,
                                                  const TransportOptions& options);

}  // namespace varve::net
