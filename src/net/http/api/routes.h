#pragma once

#include "net/http/route.h"
#include "service/host.h"

// The routes of proto/openapi.json that read and write databases. `host` must outlive them.
namespace varve::net {

void add_api_routes(HttpRoutes& routes, const service::Host& host);

}  // namespace varve::net
