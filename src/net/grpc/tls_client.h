#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/tls.h"

namespace grpc {
class ChannelCredentials;
}

// In both, no trust means in the clear.
namespace varve::net {

std::shared_ptr<grpc::ChannelCredentials> channel_credentials(const std::optional<TlsTrust>& trust);

// gRPC does not tell why it could not connect, so this shakes hands itself, and sends nothing else.
// It fails (is_tls_mismatch) only if a server is there and TLS is what stands in the way.
Status check_tls_fits(const std::string& address, const std::optional<TlsTrust>& trust,
                      const Cancellation& stop);

}  // namespace varve::net
