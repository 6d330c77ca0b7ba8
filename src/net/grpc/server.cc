#include "net/grpc/server.h"

#include <algorithm>

#include "net/grpc/services.h"
#include "net/grpc/transport.h"

namespace varve::net {

Result<std::unique_ptr<GrpcServer>> serve_grpc(engine::Engine& engine, const std::string& listen) {
  Methods methods;
  add_corium_catalog(methods, engine);
  add_corium_transactor(methods, engine);
  add_corium_peer_server(methods, engine);
  add_varve(methods, engine);
  add_varve_tables(methods, engine);
  add_health_and_reflection(methods, engine);

  // Twice the limit, so that most oversized transactions get our refusal, which names the flag,
  // rather than gRPC's. Protobuf's messages end at 2 GiB.
  const Limits& limits = engine.options().limits;
  const std::size_t largest = 2 * std::clamp(limits.max_transaction_bytes, 32 * kMiB, kGiB);
  constexpr Millis kLongestStall = Millis{24} * 3600 * 1000;
  return serve_methods(std::move(methods), listen,
                       {largest, std::min(limits.max_query_time, kLongestStall)});
}

}  // namespace varve::net
