#pragma once

#include <optional>
#include <string>

#include "net/http/route.h"
#include "service/overview.h"

namespace varve::net {

// Adds /healthz, /readyz, /metrics and /v1/overview. `monitor` must be set before they are served,
// and it and the next two must outlive them. `folder` is the server's, or empty.
void add_monitoring_routes(HttpRoutes& routes, std::optional<service::Monitor>& monitor,
                           const service::Host& host, const Cancellation& draining,
                           const std::string& folder);
bool is_monitoring_route(const HttpRoute& route);

// A journal node's /healthz, /readyz and /metrics; nothing for any other request.
std::optional<HttpResponse> answer_node_monitoring(const HttpRequest& request,
                                                   const std::string& folder);

}  // namespace varve::net
