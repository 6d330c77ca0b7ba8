#include "net/http/console.h"

#include <functional>
#include <string>
#include <utility>

namespace varve::net {
namespace {

constexpr std::string_view kConsolePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

// A browser asks each time whether its copy is current, so an upgrade shows at once.
HttpResponse console_response(const HttpRequest& request, const ConsoleFile& file,
                              const std::string& tag) {
  HttpResponse response{.headers = {{"Content-Type", std::string(file.type)},
                                    {"Content-Security-Policy", std::string(kConsolePolicy)},
                                    {"Cross-Origin-Opener-Policy", "same-origin"},
                                    {"Referrer-Policy", "same-origin"},
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"Cache-Control", "no-cache"},
                                    {"ETag", tag}}};
  if (request.header("if-none-match").contains(tag)) {
    response.status = 304;
  } else {
    response.body = file.bytes;
  }
  return response;
}

HttpRoute console_route(std::string path, const ConsoleFile& file) {
  const std::string tag = '"' + std::to_string(std::hash<std::string_view>()(file.bytes)) + '"';
  return {.method = "GET",
          .path = std::move(path),
          .operation = service::Operation::kPublic,
          .handle = [file, tag](const HttpCall& call) -> Result<HttpResponse> {
            return console_response(call.request, file, tag);
          }};
}

}  // namespace

void add_console_routes(HttpRoutes& routes, std::string_view page,
                        const std::vector<ConsoleFile>& files) {
  routes.push_back(console_route("/", {.type = "text/html; charset=utf-8", .bytes = page}));
  for (const ConsoleFile& file : files) {
    routes.push_back(console_route(std::string("/console/").append(file.name), file));
  }
}

}  // namespace varve::net
