#pragma once

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/impl/service_type.h>

#include "net/grpc/loop.h"
#include "net/grpc/method.h"
#include "net/grpc/patrol.h"
#include "net/grpc/traffic.h"
#include "net/grpc/transport.h"
#include "net/grpc/workers.h"

// The life of one call on the server, from its arrival to its status.
namespace varve::net {

// The methods as gRPC knows them, and what all their calls share.
class Dispatcher final : public grpc::Service {
 public:
  Dispatcher(Methods methods, const TransportOptions& options);

  // Accepts calls of every method on `loop`, until the server shuts down.
  void accept_on(Loop& loop);
  // Takes the calls of every other method. Register it too.
  grpc::AsyncGenericService& unknown_methods() { return unknown_methods_; }
  Traffic& traffic() { return traffic_; }

 private:
  class Arrival;
  class PromptCall;
  class StreamingCall;
  class ThreadedCall;
  class PipelinedCall;

  void accept(int method, Loop& loop);
  void accept_pipelined(int method, Loop& loop);
  void accept_unknown(Loop& loop);
  Workers& workers(Lane lane);

  const Methods methods_;
  const Millis max_stall_;
  grpc::AsyncGenericService unknown_methods_;
  Traffic traffic_;
  Workers requests_;
  Workers feeds_;
  Workers changes_;
  Workers forwarded_;
  Workers decoders_;
  Patrol patrol_;
};

}  // namespace varve::net
