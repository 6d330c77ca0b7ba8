#include "net/http/api/routes.h"

#include "net/http/api/handlers.h"

namespace varve::embedded {
std::string_view openapi_json();
}

namespace varve::net {
namespace {

Result<HttpResponse> get_openapi(const service::Host& /*host*/, const HttpCall& /*call*/) {
  return HttpResponse{.headers = {{"Content-Type", "application/json"}},
                      .body = std::string(embedded::openapi_json())};
}

}  // namespace

void add_api_routes(HttpRoutes& routes, const service::Host& host) {
  using enum service::Operation;
  const auto add = [&](const char* method, const std::string& path, service::Operation operation,
                       api::Handler* handler) {
    routes.push_back({method, path, operation,
                      [&host, handler](const HttpCall& call) { return handler(host, call); }});
  };
  const std::string db = "/v1/databases/{db}";
  const std::string rows = db + "/tables/{table}/rows";
  add("GET", "/v1/openapi.json", kPublic, get_openapi);
  add("GET", "/v1/status", kLook, api::get_status);
  add("GET", "/v1/databases", kLook, api::list_databases);
  add("GET", db, kRead, api::get_database);
  add("PUT", db, kCreateDatabase, api::create_database);
  add("DELETE", db, kDeleteDatabase, api::delete_database);
  add("GET", db + "/schema", kRead, api::get_schema);
  add("POST", db + "/query", kRead, api::run_query);
  add("POST", db + "/explain", kRead, api::explain);
  add("POST", db + "/pull", kRead, api::pull);
  add("POST", db + "/history", kRead, api::history);
  add("POST", db + "/transact", kWrite, api::transact);
  add("GET", db + "/transactions", kRead, api::follow_transactions);
  add("GET", db + "/transactions/{t}", kRead, api::get_transaction);
  add("POST", rows, kWrite, api::change_rows);
  add("GET", rows + "/{key}", kRead, api::get_row);
  add("PUT", rows + "/{key}", kWrite, api::put_row);
  add("PATCH", rows + "/{key}", kWrite, api::patch_row);
  add("DELETE", rows + "/{key}", kWrite, api::delete_row);
}

}  // namespace varve::net
