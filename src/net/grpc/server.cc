#include "net/grpc/server.h"

#include <algorithm>

#include "net/grpc/guard.h"
#include "net/grpc/routing.h"
#include "net/grpc/services.h"
#include "net/grpc/token_calls.h"
#include "net/grpc/transport.h"

namespace varve::net {
namespace {

struct HostedServer final : GrpcServer {
  explicit HostedServer(const service::Host& served) : host(served) {}

  [[nodiscard]] std::string address() const override { return transport->address(); }
  Traffic* traffic() override { return transport->traffic(); }

  const service::Host host;
  Cancellation never_draining;
  std::unique_ptr<GrpcServer> transport;
};

}  // namespace

Result<std::unique_ptr<GrpcServer>> serve_grpc(const service::Host& host, const std::string& listen,
                                               Methods methods, const GrpcSecurity& security,
                                               const Cancellation* draining) {
  auto server = std::make_unique<HostedServer>(host);
  engine::Engine& engine = host.engine;
  add_corium_catalog(methods, engine);
  add_corium_transactor(methods, server->host);
  add_corium_peer_server(methods, engine);
  add_varve(methods, server->host);
  add_cluster(methods, server->host);
  add_tokens(methods, server->host);
  add_varve_tables(methods, engine);
  add_health_and_reflection(methods, draining != nullptr ? *draining : server->never_draining);
  const service::Gate& gate = host.gate != nullptr ? *host.gate : service::open_gate();
  if (host.router != nullptr) {
    VARVE_TRY(route_to_leader(methods, *host.router, gate, security.within_cluster));
  }
  VARVE_TRY(guard(methods, gate));

  // Twice the limit, so that most oversized transactions get our refusal, which names the flag,
  // rather than gRPC's. Protobuf's messages end at 2 GiB.
  const Limits& limits = engine.options().limits;
  const std::size_t largest = 2 * std::clamp(limits.max_transaction_bytes, 32 * kMiB, kGiB);
  constexpr Millis kLongestStall = Millis{24} * 3600 * 1000;
  VARVE_ASSIGN(
      server->transport,
      serve_methods(std::move(methods), listen,
                    {largest, std::min(limits.max_query_time, kLongestStall), security.identity}));
  return server;
}

Result<std::unique_ptr<GrpcServer>> serve_grpc(engine::Engine& engine, const std::string& listen) {
  return serve_grpc(service::Host{engine}, listen);
}

}  // namespace varve::net
