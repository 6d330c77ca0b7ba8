#include <absl/strings/ascii.h>

#include <fstream>
#include <set>
#include <sstream>

#include "net/http/api/routes.h"
#include "net/http/monitoring.h"
#include "service/json/reader.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace varve::net {
namespace {

using test::must;

TEST(ApiRoutes, AreThoseOfTheOpenApiFile) {
  const test::TempFolder folder;
  const auto engine = must(engine::Engine::open(folder.path()));
  const service::Host host{*engine};
  std::optional<service::Monitor> monitor;
  const Cancellation draining;
  const std::string no_folder;
  HttpRoutes routes;
  add_api_routes(routes, host);
  add_monitoring_routes(routes, monitor, host, draining, no_folder);

  const auto line = [](const std::string& method, const std::string& path, bool is_public) {
    return absl::AsciiStrToUpper(method) + ' ' + path + (is_public ? " without a token" : "");
  };
  std::multiset<std::string> served;
  for (const HttpRoute& route : routes) {
    served.insert(line(route.method, route.path, route.operation == service::Operation::kPublic));
    EXPECT_EQ(route.prompt, route.path == "/healthz" || route.path == "/readyz") << route.path;
  }

  std::ostringstream text;
  text << std::ifstream("proto/openapi.json").rdbuf();
  const edn::Form file = must(service::read_json(text.str(), Limits().max_nesting));
  std::multiset<std::string> described;
  for (auto paths = file.find("paths")->items(); !paths.empty(); paths = paths.subspan(2)) {
    for (auto methods = paths[1].items(); !methods.empty(); methods = methods.subspan(2)) {
      if (methods[0].is_keyword("parameters")) continue;
      const edn::Form* security = methods[1].find("security");
      described.insert(line(methods[0].text(), paths[0].text(),
                            security != nullptr && security->items().empty()));
    }
  }
  EXPECT_EQ(served, described);
}

}  // namespace
}  // namespace varve::net
