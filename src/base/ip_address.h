#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/tcp.h"

namespace varve {

// An address and port of either family. IPv4 is held as IPv6 maps it, ::ffff:a.b.c.d, which is also
// how a listener on [::] sees an IPv4 client.
struct IpEndpoint {
  std::array<std::uint8_t, 16> address{};
  std::uint16_t port = 0;

  static IpEndpoint of(const Endpoint& endpoint);
  // An address alone, with no brackets.
  static std::optional<IpEndpoint> parse(const std::string& host);
  // The two ends of a connection.
  static Result<IpEndpoint> near_end(int socket);
  static Result<IpEndpoint> far_end(int socket);

  [[nodiscard]] std::optional<std::uint32_t> ipv4() const;
  [[nodiscard]] bool is_loopback() const;
  // "a.b.c.d:port" or "[IPv6]:port".
  [[nodiscard]] std::string text() const;
};

// The addresses that share a prefix.
class IpRange {
 public:
  // ADDRESS or ADDRESS/BITS. Errors have no place.
  static Result<IpRange> parse(std::string_view text);

  [[nodiscard]] bool contains(const IpEndpoint& endpoint) const;

 private:
  std::array<std::uint8_t, 16> prefix_{};
  unsigned bits_ = 0;
};

// Who may connect to a port whose protocol has no authentication. Threads: any.
class AllowList {
 public:
  // With no ranges, anyone may. `option` is what its warnings call it.
  AllowList(std::string option, std::vector<IpRange> ranges)
      : option_(std::move(option)), ranges_(std::move(ranges)) {}

  // Shuts a stranger's connection down, and now and then warns of that.
  [[nodiscard]] bool admits(int socket) const;

 private:
  std::string option_;
  std::vector<IpRange> ranges_;
  mutable std::atomic<Millis> quiet_until_ = 0;
};

}  // namespace varve
