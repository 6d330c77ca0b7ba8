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
};

struct HttpRoute {
  std::string method;
  // Such as "/v1/databases/{db}/query". The operation is checked on the database {db}.
  std::string path;
  service::Operation operation;
  // It has a thread to itself. An error becomes error_response().
  std::function<Result<HttpResponse>(const HttpCall&)> handle;
};

using HttpRoutes = std::vector<HttpRoute>;

// The status for the error's code, and {"error": {"code", "message", "cause", "place", "remedy"}},
// in EDN if the request prefers that.
HttpResponse error_response(const HttpRequest& request, const Error& error);

}  // namespace varve::net
