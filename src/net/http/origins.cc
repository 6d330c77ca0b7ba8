#include "net/http/origins.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/ip_address.h"

namespace varve::net {
namespace {

constexpr std::size_t kLongestQuotedName = 100;

std::string lowered_name(std::string_view text) { return absl::AsciiStrToLower(std::string(text)); }

bool is_listed(const std::vector<std::string>& list, const std::string& name) {
  return std::ranges::find(list, name) != list.end();
}

}  // namespace

Result<std::string> parse_web_host(std::string_view text) {
  std::string host = lowered_name(text);
  const std::size_t colon = host.find_last_not_of("0123456789");
  if (colon != std::string::npos && host[colon] == ':' && !IpEndpoint::parse(host)) {
    host.resize(colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.ends_with('.')) host.pop_back();
  const bool is_name =
      host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
  if (!host.empty() && (is_name || IpEndpoint::parse(host))) return host;
  return fail(Code::kInvalid, fmt::format("\"{}\" is not a host's name", text), {},
              "write it like db.example.com");
}

Result<std::string> parse_web_origin(std::string_view text) {
  std::string origin = lowered_name(text);
  if (origin.ends_with('/')) origin.pop_back();
  for (const auto& [scheme, usual_port] :
       {std::pair<std::string_view, std::string_view>{"http://", ":80"}, {"https://", ":443"}}) {
    if (origin.starts_with(scheme) && origin.ends_with(usual_port)) {
      origin.resize(origin.size() - usual_port.size());
    }
  }
  // Apps that wrap a page have schemes of their own.
  const std::size_t mark = origin.find("://");
  if (mark != std::string::npos && mark > 0 && parse_web_host(origin.substr(mark + 3))) {
    return origin;
  }
  return fail(Code::kInvalid, fmt::format("\"{}\" is not an origin", text), {},
              "write it like https://app.example.com or http://localhost:3000, with no path");
}

void WebSite::add_own_hosts(const TcpListener& listener) {
  if (const auto own = parse_web_host(listener.host)) hosts.push_back(*own);
  std::array<char, 256> machine{};
  if (gethostname(machine.data(), machine.size() - 1) == 0) {
    hosts.push_back(lowered_name(machine.data()));
  }
}

Status WebSite::check_host(const HttpRequest& request) const {
  if (!request.headers.contains("host")) return {};  // so it is no browser
  const std::string_view given = request.header("host");
  if (const auto host = parse_web_host(given)) {
    if (*host == "localhost" || host->ends_with(".localhost") || is_listed(hosts, *host)) return {};
    // Unlike a name, an address cannot be pointed elsewhere.
    const auto address = IpEndpoint::parse(*host);
    if (address && (address->is_loopback() || !on_loopback)) return {};
  }
  return fail(Code::kForbidden,
              fmt::format("this server does not go by the name \"{}\"",
                          given.substr(0, kLongestQuotedName)),
              "Host", "call it by its address, or start it with --http-host NAME");
}

Status WebSite::check_origin(const HttpRequest& request) const {
  if (!request.headers.contains("origin")) {
    // A page names no origin when it embeds a script or an image. A link may lead here, though.
    const std::string_view site = request.header("sec-fetch-site");
    const bool foreign = site == "cross-site" || site == "same-site";
    if (!foreign || request.header("sec-fetch-dest") == "document") return {};
    return fail(Code::kForbidden, "another site's page may not embed this", "Sec-Fetch-Site");
  }
  const std::string origin = lowered_name(request.header("origin"));
  const std::string host = lowered_name(request.header("host"));
  // A proxy in front may be the one that speaks TLS.
  if (origin == "https://" + host || (!tls && origin == "http://" + host)) return {};
  if (shares_with(request)) return {};
  return fail(Code::kForbidden,
              fmt::format("pages from \"{}\" may not call this server",
                          origin.substr(0, kLongestQuotedName)),
              "Origin", "start it with --http-origin ORIGIN, if it should trust them");
}

bool WebSite::shares_with(const HttpRequest& request) const {
  return is_listed(origins, lowered_name(request.header("origin")));
}

}  // namespace varve::net
