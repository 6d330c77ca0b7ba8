#pragma once

#include <string>
#include <vector>

#include "net/http/server.h"

// Keeps out other sites' web pages, which a browser would let call any server that it can reach.
namespace varve::net {

// As a browser sends it: "https://app.example.com", "http://localhost:3000". Errors have no place.
Result<std::string> parse_web_origin(std::string_view text);
// A host's name or address in lower case, with no port and no brackets.
Result<std::string> parse_web_host(std::string_view text);

// What one listener is called, and whose pages may call it. Refusals are Code::kForbidden.
struct WebSite {
  // Adds the listener's own name, and the machine's.
  void add_own_hosts(const TcpListener& listener);

  // A page whose own name has been pointed at this machine counts as the same origin, and only the
  // Host header gives it away.
  [[nodiscard]] Status check_host(const HttpRequest& request) const;
  [[nodiscard]] Status check_origin(const HttpRequest& request) const;
  // Whether the request's Origin is one of `origins`.
  [[nodiscard]] bool shares_with(const HttpRequest& request) const;

  std::vector<std::string> hosts;    // besides loopback's
  std::vector<std::string> origins;  // besides its own
  bool on_loopback = true;
  bool tls = false;
};

}  // namespace varve::net
