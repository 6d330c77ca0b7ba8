#include "base/ip_address.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>

#include "base/logging.h"
#include "base/parse_number.h"

namespace varve {
namespace {

constexpr std::array<std::uint8_t, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr Millis kBetweenStrangerWarnings = 10'000;

// `ask` is getsockname or getpeername.
Result<IpEndpoint> end_of_connection(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  Endpoint end{.size = sizeof(sockaddr_storage)};
  if (ask(socket, reinterpret_cast<sockaddr*>(&end.address), &end.size) != 0) {
    return socket_failure();
  }
  return IpEndpoint::of(end);
}

}  // namespace

IpEndpoint IpEndpoint::of(const Endpoint& endpoint) {
  IpEndpoint result;
  if (endpoint.address.ss_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, &endpoint.address, sizeof v4);
    std::ranges::copy(kMappedPrefix, result.address.begin());
    std::memcpy(&result.address[kMappedPrefix.size()], &v4.sin_addr, sizeof v4.sin_addr);
    result.port = ntohs(v4.sin_port);
  } else {
    sockaddr_in6 v6{};
    std::memcpy(&v6, &endpoint.address, sizeof v6);
    std::memcpy(result.address.data(), &v6.sin6_addr, sizeof v6.sin6_addr);
    result.port = ntohs(v6.sin6_port);
  }
  return result;
}

std::optional<IpEndpoint> IpEndpoint::parse(const std::string& host) {
  IpEndpoint result;
  if (inet_pton(AF_INET6, host.c_str(), result.address.data()) == 1) return result;
  std::ranges::copy(kMappedPrefix, result.address.begin());
  if (inet_pton(AF_INET, host.c_str(), &result.address[kMappedPrefix.size()]) == 1) return result;
  return std::nullopt;
}

Result<IpEndpoint> IpEndpoint::near_end(int socket) {
  return end_of_connection(socket, getsockname);
}

Result<IpEndpoint> IpEndpoint::far_end(int socket) {
  return end_of_connection(socket, getpeername);
}

std::optional<std::uint32_t> IpEndpoint::ipv4() const {
  if (!std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), address.begin())) return {};
  std::uint32_t big_endian = 0;
  std::memcpy(&big_endian, &address[kMappedPrefix.size()], sizeof big_endian);
  return ntohl(big_endian);
}

bool IpEndpoint::is_loopback() const {
  if (const auto v4 = ipv4()) return *v4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  return std::ranges::equal(address, in6addr_loopback.s6_addr);
}

std::string IpEndpoint::text() const {
  std::array<char, INET6_ADDRSTRLEN> host{};
  if (ipv4()) {
    inet_ntop(AF_INET, &address[kMappedPrefix.size()], host.data(), host.size());
    return fmt::format("{}:{}", host.data(), port);
  }
  inet_ntop(AF_INET6, address.data(), host.data(), host.size());
  return fmt::format("[{}]:{}", host.data(), port);
}

Result<IpRange> IpRange::parse(std::string_view text) {
  const auto malformed = [text] {
    return fail(Code::kInvalid, fmt::format("\"{}\" is not an IP address or range", text), {},
                "write it as 10.0.0.7, 10.0.0.0/24 or fd00::/8");
  };
  const std::size_t slash = text.find('/');
  const std::string host(text.substr(0, slash));
  const std::optional<IpEndpoint> first = IpEndpoint::parse(host);
  if (!first) return malformed();
  IpRange range;
  range.prefix_ = first->address;
  const unsigned width = host.contains(':') ? 128 : 32;
  const std::optional<unsigned> bits =
      slash == std::string_view::npos ? width : parse_number<unsigned>(text.substr(slash + 1));
  if (!bits || *bits > width) return malformed();
  range.bits_ = 128 - width + *bits;
  return range;
}

bool IpRange::contains(const IpEndpoint& endpoint) const {
  for (unsigned bit = 0; bit < bits_; ++bit) {
    if (((prefix_[bit / 8] ^ endpoint.address[bit / 8]) & (0x80U >> bit % 8)) != 0) return false;
  }
  return true;
}

bool AllowList::admits(int socket) const {
  if (ranges_.empty()) return true;
  const Result<IpEndpoint> client = IpEndpoint::far_end(socket);
  const auto lists = [&](const IpRange& range) { return range.contains(*client); };
  if (client && std::ranges::any_of(ranges_, lists)) return true;
  if (const Millis now = system_clock().elapsed(); client && now >= quiet_until_) {
    quiet_until_ = now + kBetweenStrangerWarnings;
    report(Severity::kWarning, fmt::format("closed the connection from {}: {} does not list it",
                                           client->text(), option_));
  }
  shutdown(socket, SHUT_RDWR);
  return false;
}

}  // namespace varve
