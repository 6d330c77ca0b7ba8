#pragma once

#include "engine/engine.h"
#include "service/service.h"

namespace varve::service {

class ClusterAdmin;
class Gate;
class Router;

// What a server serves. `router` and `admin` are null unless it is one of a cluster.
struct Host {
  engine::Engine& engine;
  Router* router = nullptr;
  ClusterAdmin* admin = nullptr;
  Gate* gate = nullptr;  // without one, everyone may do everything
};

// Returns once the host's reads show every write that any server answered before the call.
Status sync(const Host& host, const Cancellation& stop);

ServerStatus server_status(const Host& host);

}  // namespace varve::service
