#include "journal/uri.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include "base/escape.h"
#include "base/parse_number.h"

namespace varve::journal {
namespace {

constexpr std::string_view kScheme = "qjournal://";
constexpr std::uint16_t kUsualPort = 8485;

bool is_unreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
         c == '_' || c == '.';
}

bool is_host(std::string_view host) {
  if (host.size() > 2 && host.starts_with('[') && host.ends_with(']')) {
    return std::ranges::all_of(host.substr(1, host.size() - 2),
                               [](char c) { return c == ':' || is_unreserved(c); });
  }
  return !host.empty() && std::ranges::all_of(host, is_unreserved);
}

// The colon before the port, which those of an IPv6 address are not.
std::size_t port_colon(std::string_view address) {
  return address.ends_with(']') ? std::string_view::npos : address.rfind(':');
}

std::optional<std::uint16_t> parse_port(std::string_view text) {
  const std::optional<std::uint16_t> port = parse_number<std::uint16_t>(text);
  return port == 0 ? std::nullopt : port;
}

std::unexpected<Error> bad_uri(std::string cause) {
  return fail(Code::kInvalid, std::move(cause), {},
              "write it as 'qjournal://A:8485;B:8485;C:8485/NAME', in quotes");
}

}  // namespace

Result<std::string> node_address(std::string_view text) {
  const std::size_t colon = port_colon(text);
  const std::string_view host = text.substr(0, colon);
  const std::optional<std::uint16_t> port =
      colon == std::string_view::npos ? kUsualPort : parse_port(text.substr(colon + 1));
  if (is_host(host) && port) return fmt::format("{}:{}", host, *port);
  return fail(Code::kInvalid, fmt::format("{:?} is not a journal node's address", text), {},
              "write it as HOST:PORT, with ; between nodes");
}

Result<Uri> Uri::parse(std::string_view text) {
  if (!text.starts_with(kScheme)) return bad_uri("a journal's URI begins with qjournal://");
  text.remove_prefix(kScheme.size());
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos || slash + 1 == text.size()) {
    return bad_uri("the journal's URI lacks a name");
  }
  Uri uri{.name = std::string(text.substr(slash + 1))};
  if (uri.name.starts_with('.') || !std::ranges::all_of(uri.name, is_unreserved)) {
    return bad_uri("a journal's name is letters, digits, -, _ and dots, with no dot first");
  }
  for (const auto part : std::views::split(text.substr(0, slash), ';')) {
    VARVE_ASSIGN(std::string node, node_address(std::string_view(part.begin(), part.end())));
    if (std::ranges::count(uri.nodes, node) > 0) return bad_uri(node + " is listed twice");
    uri.nodes.push_back(std::move(node));
  }
  if (uri.nodes.empty()) return bad_uri("the journal's URI names no node");
  return uri;
}

std::string Uri::text() const {
  return fmt::format("{}{}/{}", kScheme, fmt::join(nodes, ";"), name);
}

std::string segment_url(std::string_view address, std::string_view from_url,
                        std::uint32_t http_port, std::string_view name, const Identity& identity,
                        LogIndex first, bool finalized) {
  if (from_url.ends_with('/')) from_url.remove_suffix(1);
  const std::uint32_t port =
      parse_port(from_url.substr(from_url.rfind(':') + 1)).value_or(http_port);
  // Of the storage's four fields, nodes compare only the two ids.
  const std::string storage = fmt::format("0:{}:0:{}", identity.namespace_id, identity.cluster_id);
  return fmt::format("{}://{}:{}/getJournal?jid={}&segmentTxId={}&storageInfo={}&inProgressOk={}",
                     from_url.starts_with("https:") ? "https" : "http",
                     address.substr(0, port_colon(address)), port, percent_encode(name, "-_."),
                     std::to_underlying(first), percent_encode(storage, "-_."), !finalized);
}

}  // namespace varve::journal
