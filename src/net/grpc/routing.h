#pragma once

#include "net/grpc/credentials.h"
#include "net/grpc/method.h"
#include "service/router.h"

// What a cluster adds to a server's methods. `router` and `gate` must outlive them.
namespace varve::net {

// Sends the calls of every method that needs the leader through `router`, and adds Forward.
Status route_to_leader(Methods& methods, service::Router& router, const service::Gate& gate,
                       const Credentials& credentials);

// varve.v1.Cluster/Forward. It runs the handlers as they are now, so a call is forwarded only once.
// Each is guarded again, for the caller that the other server names.
Result<Method> forward_method(Methods methods, service::Router& router, const service::Gate& gate);

// Runs any kind of handler to its end. One that needs no thread gets a single request.
Status run_handler(const Handler& handler, Call& call);

}  // namespace varve::net
