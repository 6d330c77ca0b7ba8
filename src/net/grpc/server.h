#pragma once

#include <memory>
#include <string>

#include "base/error.h"
#include "engine/engine.h"
#include "net/grpc/credentials.h"
#include "net/grpc/method.h"
#include "service/host.h"

namespace varve::net {

class Traffic;

// Corium's services, varve.v1, health and reflection, on one port.
class GrpcServer {
 public:
  // Stops listening, ends streams and queries, and waits for their handlers.
  virtual ~GrpcServer() = default;
  // "host:port", with the port that was chosen if 0 was asked for.
  [[nodiscard]] virtual std::string address() const = 0;
  // The calls in hand, for draining them first. Never null.
  virtual Traffic* traffic() = 0;
};

// Fails if `listen` is malformed or in use. What it serves must outlive the server.
// `methods` are served besides. Health checks say NOT_SERVING once `draining` is cancelled.
Result<std::unique_ptr<GrpcServer>> serve_grpc(const service::Host& host, const std::string& listen,
                                               Methods methods = {},
                                               const GrpcSecurity& security = {},
                                               const Cancellation* draining = nullptr);
Result<std::unique_ptr<GrpcServer>> serve_grpc(engine::Engine& engine, const std::string& listen);

}  // namespace varve::net
