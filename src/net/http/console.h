#pragma once

#include <string_view>
#include <vector>

#include "net/http/route.h"

namespace varve::net {

// Ownership: what it views outlives the routes.
struct ConsoleFile {
  std::string_view name;
  std::string_view type;
  std::string_view bytes;
};

// Serves `page` at / and each file at /console/NAME, to anyone: they hold no data. Their headers
// let the page load only from this server, and never make markup or script of a string.
void add_console_routes(HttpRoutes& routes, std::string_view page,
                        const std::vector<ConsoleFile>& files);

}  // namespace varve::net
