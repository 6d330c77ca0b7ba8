#pragma once

#include "auth/jwt.h"
#include "net/http/route.h"
#include "service/host.h"

namespace varve::sync {
class Hub;
}

namespace varve::net {

struct SyncRoutes {
  const service::Host& host;
  sync::Hub* hub = nullptr;  // null on a server that has no key
  std::optional<auth::JwtKey> key;
  std::size_t most_devices = 0;
  Millis keepalive = 0;
};

// What devices and their tools call: /ws, /api/status and /api/migrations. Migrations take a
// device's token or a reader's once the gate is locked. Until then, a server with a key asks for a
// device's beyond loopback, and behind a proxy. Ownership: `devices` must outlive the routes' use.
void add_sync_routes(HttpRoutes& routes, const SyncRoutes& devices);

}  // namespace varve::net
