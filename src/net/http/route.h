#pragma once

#include <functional>
#include <string>
#include <vector>

#include "net/http/server.h"
#include "service/gate.h"

namespace varve::net {

// A request that the gate has let through. Ownership: valid until its response has been sent.
struct HttpCall {
  const HttpRequest& request;
  HttpRequest::Fields arguments;  // the path's {names}, decoded
  service::Caller caller;         // null for Operation::kPublic
  const service::Gate& gate;      // for other databases than {db}, and for streams
  bool on_loopback = false;       // whether only this machine can reach the listener
};

struct WebSocketRoute {
  UpgradeHandler upgrade;
  std::size_t most = 0;
  Millis keepalive = HttpOptions().keepalive;
};

struct HttpRoute {
  std::string method;
  // Such as "/v1/databases/{db}/query". The operation is checked on the database {db}.
  // A {name} is one segment, never empty. A last {name...} is all the rest, if there is any.
  std::string path;
  service::Operation operation;
  // It has a thread to itself. An error becomes error_response().
  std::function<Result<HttpResponse>(const HttpCall&)> handle;
  // WebSockets must authenticate themselves, so any web page may open one.
  std::optional<WebSocketRoute> websocket;
  // The handler gets no thread, and so answers while all are taken. See HttpErrand::is_prompt.
  bool prompt = false;
};

// The first that matches is taken.
using HttpRoutes = std::vector<HttpRoute>;

// The arguments, if the request's path fits a route's.
std::optional<HttpRequest::Fields> match_path(std::string_view pattern, const HttpRequest& request);

// By its Accept header; if that leaves the choice open, by its Content-Type.
bool prefers_edn(const HttpRequest& request);

// The status for the error's code, and {"error": {"code", "message", "cause", "place", "remedy"}},
// in EDN if the request prefers that.
HttpResponse error_response(const HttpRequest& request, const Error& error);

}  // namespace varve::net
