#include "net/http/monitoring.h"

#include <fmt/core.h>

#include "base/metrics.h"
#include "service/readiness.h"

namespace varve::net {
namespace {

constexpr const char* kHealthPath = "/healthz";
constexpr const char* kReadinessPath = "/readyz";
constexpr const char* kMetricsPath = "/metrics";
constexpr const char* kOverviewPath = "/v1/overview";

HttpResponse monitoring_response(std::string body, std::string_view type = "application/json") {
  HttpResponse response;
  response.headers = {{"Content-Type", std::string(type)}, {"Cache-Control", "no-store"}};
  response.body = std::move(body);
  return response;
}

HttpResponse health_response() { return monitoring_response("{\"status\":\"ok\"}\n"); }

HttpResponse readiness_response(const service::Readiness& readiness) {
  const bool ready = readiness.is_ready();
  HttpResponse response = monitoring_response(
      fmt::format("{{\"ready\":{},\"role\":\"{}\",\"reason\":{}}}\n", ready, readiness.role,
                  ready ? "null" : fmt::format("\"{}\"", readiness.reason)));
  if (!ready) response.status = 503;
  return response;
}

}  // namespace

void add_monitoring_routes(HttpRoutes& routes, std::optional<service::Monitor>& monitor,
                           const service::Host& host, const Cancellation& draining,
                           const std::string& folder) {
  using service::Operation;
  const auto ready = [&host, &draining](const HttpCall& call) -> Result<HttpResponse> {
    const std::optional<std::string_view> role = call.request.parameter("role");
    if (role && role != "leader") {
      return fail(Code::kInvalid, "only the leader can be asked for", "parameter role",
                  "write ?role=leader, or leave it out");
    }
    return readiness_response(service::readiness(host, draining.cancelled(), role.has_value()));
  };
  const auto scrape = [&monitor, folder](const HttpCall& call) {
    return monitoring_response(
        service::overview_metrics(monitor->overview(call.gate, call.caller), folder),
        metrics::Scrape::kContentType);
  };
  const auto look = [&monitor](const HttpCall& call) {
    return monitoring_response(service::overview_json(monitor->overview(call.gate, call.caller)) +
                               '\n');
  };
  const auto alive = [](const HttpCall&) { return health_response(); };
  // A server that is only busy must not look dead.
  routes.push_back({"GET", kHealthPath, Operation::kPublic, alive, std::nullopt, true});
  routes.push_back({"GET", kReadinessPath, Operation::kPublic, ready, std::nullopt, true});
  routes.push_back({"GET", kMetricsPath, Operation::kMonitor, scrape});
  routes.push_back({"GET", kOverviewPath, Operation::kLook, look});
}

bool is_monitoring_route(const HttpRoute& route) {
  return route.path == kHealthPath || route.path == kReadinessPath || route.path == kMetricsPath ||
         route.path == kOverviewPath;
}

// A node listens only once its journals are loaded, and stops at once.
std::optional<HttpResponse> answer_node_monitoring(const HttpRequest& request,
                                                   const std::string& folder) {
  if (request.method != "GET") return std::nullopt;
  if (request.path == kHealthPath) return health_response();
  if (request.path == kReadinessPath) return readiness_response({"journal"});
  if (request.path != kMetricsPath) return std::nullopt;
  metrics::Scrape scrape;
  scrape.disk_of(folder);
  return monitoring_response(scrape.text(), metrics::Scrape::kContentType);
}

}  // namespace varve::net
