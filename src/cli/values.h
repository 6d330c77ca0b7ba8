#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "service/service.h"

// The values of options and settings. Errors have no place.
namespace varve::cli {

template <typename Value>
using Parser = std::function<Result<Value>(std::string_view)>;

Result<bool> parse_switch(std::string_view text);
Result<std::uint64_t> parse_count(std::string_view text);
// Bytes: "4096", "1.5GiB", "512 MB". K, M, G and T alone are powers of 1024.
Result<std::uint64_t> parse_size(std::string_view text);
// "500ms", "60s", "1h30m", "7d". Only zero needs no unit.
Result<Millis> parse_duration(std::string_view text);
// Refuses what is not UTF-8, for which Protobuf would refuse a whole message, and say less.
Result<std::string> parse_utf8(std::string_view text);
// A t, a transaction's entity id, or an RFC 3339 time, bare or as in EDN.
Result<service::Moment> parse_moment(std::string_view text);

// From 1 to `most`.
Parser<std::uint64_t> count_parser(std::uint64_t most);
// The bounds are literals such as "100ms", which its error repeats.
Parser<Millis> duration_parser(const char* least, const char* most);

struct Address {
  std::string host = "127.0.0.1";  // a name, an IPv4 address, or an IPv6 one without brackets
  std::uint16_t port = 4334;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] bool is_wildcard() const;
};

// "HOST:PORT" or "[IPv6]:PORT", perhaps after "http://". The port may be left out.
Result<Address> parse_address(std::string_view text);
// The same, for a listener with another usual port than gRPC's.
Parser<Address> address_parser(std::uint16_t usual_port);
// Addresses with commas between them.
Result<std::vector<std::string>> parse_addresses(std::string_view text);

}  // namespace varve::cli
