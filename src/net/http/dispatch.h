#pragma once

#include "net/http/origins.h"
#include "net/http/route.h"

namespace varve::net {

// All that stands between a listener and its routes.
struct HttpFront {
  HttpRoutes routes;
  WebSite site;
  const service::Gate* gate = nullptr;       // without one, everyone may do everything
  std::size_t body_bytes = kSmallBodyBytes;  // for a route that is not public
};

// Each request's Host, Origin and token are checked before its body is read. Then it is handled,
// audited and counted. The limits on WebSockets are their route's.
// Ownership: the gate, and whatever the routes refer to, must outlive the server.
std::unique_ptr<TcpServer> serve_routes(TcpListener listener, HttpFront front, HttpOptions options);

}  // namespace varve::net
