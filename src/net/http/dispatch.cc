#include "net/http/dispatch.h"

#include <absl/strings/match.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/logging.h"
#include "base/metrics.h"

namespace varve::net {
namespace {

using service::Operation;

constexpr std::size_t kLongestQuotedPath = 200;

// A route may set its own.
constexpr auto kUsualHeaders = std::to_array<std::pair<const char*, const char*>>(
    {{"X-Content-Type-Options", "nosniff"},
     {"Cache-Control", "no-store"},
     {"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"},
     {"X-Frame-Options", "DENY"},
     {"Cross-Origin-Resource-Policy", "same-origin"},
     {"Referrer-Policy", "same-origin"}});

const metrics::Family<metrics::Counter> kHttpRequests("varve_http_requests_total",
                                                      "HTTP requests answered", {"route", "code"});
const metrics::Family<metrics::Histogram> kHttpSeconds("varve_http_request_duration_seconds",
                                                       "Time until an HTTP response begins",
                                                       {"route"});

class RoutedErrand final : public HttpErrand {
 public:
  RoutedErrand(const HttpFront& front, const HttpRequest& head) : front_(front) {
    find_route(head);
    admitted_ = admit(head);
  }

  [[nodiscard]] std::optional<std::size_t> body_bytes() const override {
    if (!admitted_) return std::nullopt;
    return caller_ ? std::max(front_.body_bytes, kSmallBodyBytes) : kSmallBodyBytes;
  }

  [[nodiscard]] const UpgradeHandler* upgrade() const override {
    return admitted_ && takes_websockets() ? &route_->websocket->upgrade : nullptr;
  }

  [[nodiscard]] bool is_prompt() const override { return route_ != nullptr && route_->prompt; }

  HttpResponse answer(const HttpRequest& request) override {
    if (admitted_ && route_ == nullptr) return dressed(request, preflight_response(request));
    Result<HttpResponse> response = handle(request);
    if (caller_) {
      front_.gate->audit(caller_, route_->operation, database(),
                         response ? Status() : Status(std::unexpect, response.error()));
    }
    if (response && response->produce) {
      response->produce = [this,
                           produce = std::move(response->produce)](HttpResponse::Chunks& out) {
        const LogContext who("token", token_name());
        return produce(out);
      };
    }
    if (response) return dressed(request, *std::move(response));
    HttpResponse refusal = error_response(request, response.error());
    if (route_ == nullptr && response.error().code == Code::kInvalid) {
      refusal.status = 405;
      refusal.headers.emplace_back("Allow", allowed_methods());
    }
    return dressed(request, std::move(refusal));
  }

  HttpResponse refuse(const HttpRequest& request, Error error) override {
    if (error.code == Code::kLimit && caller_ && !call_) {
      error.remedy = "send less at once, or raise the server's --max-transaction-bytes";
    }
    return dressed(request, error_response(request, error));
  }

  void answered(unsigned status) override {
    const std::string name = route_ != nullptr ? route_->method + " " + route_->path : "unknown";
    kHttpRequests.with({name, std::to_string(status)}).add();
    kHttpSeconds.with({name}).observe(stopwatch_.seconds());
  }

 private:
  void find_route(const HttpRequest& head) {
    for (const HttpRoute& route : front_.routes) {
      auto arguments = match_path(route.path, head);
      if (!arguments) continue;
      methods_.insert(route.method);
      if (route.method != head.method) continue;
      route_ = &route;
      arguments_ = *std::move(arguments);
      return;
    }
  }

  // Without a route, only a browser's preflight passes.
  Status admit(const HttpRequest& head) {
    if (!takes_websockets()) {
      // Beyond loopback a server has names that it does not know of, and a page has no token.
      if (front_.site.on_loopback || !front_.gate->is_locked()) {
        VARVE_TRY(front_.site.check_host(head));
      }
      VARVE_TRY(front_.site.check_origin(head));
    }
    if (route_ == nullptr) return admit_without_route(head);
    if (route_->operation == Operation::kPublic) return {};
    VARVE_ASSIGN(caller_, front_.gate->identify(head.header("authorization")));
    return front_.gate->check(caller_, route_->operation, database());
  }

  [[nodiscard]] Status admit_without_route(const HttpRequest& head) const {
    const std::string path = head.path.substr(0, kLongestQuotedPath);
    if (methods_.empty()) {
      return fail(Code::kNotFound, "there is nothing at " + path, {},
                  "see /v1/openapi.json for the routes");
    }
    if (head.method == "OPTIONS" && front_.site.shares_with(head)) return {};
    return fail(Code::kInvalid, path + " takes " + allowed_methods());
  }

  Result<HttpResponse> handle(const HttpRequest& request) {
    VARVE_TRY(admitted_);
    // The token may have been revoked while the body came.
    if (caller_ && !request.body.empty()) {
      VARVE_TRY(front_.gate->check(caller_, route_->operation, database()));
    }
    if (!request.repeated_parameter.empty()) {
      return fail(Code::kInvalid, "this parameter is given more than once",
                  request.repeated_parameter.substr(0, kLongestQuotedPath), "give it once");
    }
    call_.emplace(HttpCall{request, arguments_, caller_, *front_.gate, front_.site.on_loopback});
    const LogContext who("token", token_name());
    return route_->handle(*call_);
  }

  [[nodiscard]] bool takes_websockets() const { return route_ != nullptr && route_->websocket; }

  [[nodiscard]] std::string_view token_name() const {
    return caller_ ? std::string_view(caller_->name) : std::string_view();
  }

  [[nodiscard]] std::string_view database() const {
    const auto found = arguments_.find("db");
    return found == arguments_.end() ? std::string_view() : found->second;
  }

  [[nodiscard]] std::string allowed_methods() const {
    std::set<std::string_view> all = methods_;
    if (all.contains("GET")) all.insert("HEAD");
    return fmt::format("{}", fmt::join(all, ", "));
  }

  [[nodiscard]] HttpResponse preflight_response(const HttpRequest& request) const {
    return {204,
            {{"Access-Control-Allow-Methods", allowed_methods()},
             {"Access-Control-Allow-Headers",
              std::string(request.header("access-control-request-headers"))},
             {"Access-Control-Allow-Private-Network", "true"},
             {"Access-Control-Max-Age", "600"}}};
  }

  [[nodiscard]] HttpResponse dressed(const HttpRequest& request, HttpResponse response) const {
    auto& headers = response.headers;
    for (const auto& usual : kUsualHeaders) {
      const auto same = [&](const auto& set) {
        return absl::EqualsIgnoreCase(set.first, usual.first);
      };
      if (std::ranges::none_of(headers, same)) headers.emplace_back(usual);
    }
    if (!front_.site.origins.empty()) headers.emplace_back("Vary", "Origin");
    if (front_.site.shares_with(request)) {
      headers.emplace_back("Access-Control-Allow-Origin", request.header("origin"));
      headers.emplace_back("Access-Control-Expose-Headers", "*");
    }
    return response;
  }

  const HttpFront& front_;
  const metrics::Stopwatch stopwatch_;
  const HttpRoute* route_ = nullptr;
  std::set<std::string_view> methods_;  // that the path takes, if there is no route
  HttpRequest::Fields arguments_;
  service::Caller caller_;
  Status admitted_;
  std::optional<HttpCall> call_;
};

}  // namespace

std::unique_ptr<TcpServer> serve_routes(TcpListener listener, HttpFront front,
                                        HttpOptions options) {
  if (front.gate == nullptr) front.gate = &service::open_gate();
  front.site.add_own_hosts(listener);
  front.site.tls = options.tls != nullptr;
  for (const HttpRoute& route : front.routes) {
    if (!route.websocket) continue;
    options.websockets += route.websocket->most;
    options.keepalive = route.websocket->keepalive;
  }
  return serve_http_errands(
      std::move(listener),
      [front = std::move(front)](const HttpRequest& head) {
        return std::make_unique<RoutedErrand>(front, head);
      },
      std::move(options));
}

}  // namespace varve::net
