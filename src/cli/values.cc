#include "cli/values.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <span>

#include "base/parse_number.h"
#include "cli/text.h"
#include "edn/instant.h"
#include "edn/syntax.h"
#include "edn/text.h"

namespace varve::cli {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

constexpr auto kSizeUnits = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"k", 0x1p10},
                                                 {"kib", 0x1p10},
                                                 {"kb", 1e3},
                                                 {"m", 0x1p20},
                                                 {"mib", 0x1p20},
                                                 {"mb", 1e6},
                                                 {"g", 0x1p30},
                                                 {"gib", 0x1p30},
                                                 {"gb", 1e9},
                                                 {"t", 0x1p40},
                                                 {"tib", 0x1p40},
                                                 {"tb", 1e12}});
constexpr auto kTimeUnits = std::to_array<Unit>(
    {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}});
// Exact in a double, and far from overflowing when added to a clock's reading.
constexpr double kLargestQuantity = 0x1p50;

std::unexpected<Error> is_not(std::string_view text, std::string_view what, std::string remedy) {
  return fail(Code::kInvalid, fmt::format("{} is not {}", quote(text), what), {},
              std::move(remedy));
}

std::string_view take_run(std::string_view& text, std::string_view characters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(run.size());
  return run;
}

// Takes a number and its unit from the front of lower-case text.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  take_run(text, " ");
  const auto number = parse_number<double>(take_run(text, "0123456789."));
  take_run(text, " ");
  const auto unit =
      std::ranges::find(units, take_run(text, "abcdefghijklmnopqrstuvwxyz"), &Unit::name);
  take_run(text, " ");
  if (!number || unit == units.end()) return std::nullopt;
  return *number * unit->scale;
}

bool is_host_name(std::string_view host) {
  return !host.empty() && lower_case(host).find_first_not_of(
                              "abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
}

std::optional<in6_addr> as_ipv6(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET6, host.c_str(), &address) == 1 ? std::optional(address) : std::nullopt;
}

Result<Address> read_address(std::uint16_t usual_port, std::string_view text) {
  constexpr std::string_view kScheme = "http://";
  std::string_view rest = text;
  take_run(rest, " ");
  if (rest.starts_with(kScheme)) rest.remove_prefix(kScheme.size());
  rest = rest.substr(0, rest.find_last_not_of("/ ") + 1);

  std::optional<std::uint16_t> port = usual_port;
  if (const std::size_t colon = rest.rfind(':'); colon < rest.size() && !rest.ends_with(']')) {
    port = parse_number<std::uint16_t>(rest.substr(colon + 1));
    rest = rest.substr(0, colon);
  }
  const bool bracketed = rest.starts_with('[') && rest.ends_with(']');
  std::string host(bracketed ? rest.substr(1, rest.size() - 2) : rest);
  if (port && (bracketed ? as_ipv6(host).has_value() : is_host_name(host))) {
    return Address{std::move(host), *port};
  }
  return is_not(text, "an address", "write it like 127.0.0.1:4334 or [::1]:4334");
}

}  // namespace

Result<bool> parse_switch(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "on" || word == "yes" || word == "1") return true;
  if (word == "false" || word == "off" || word == "no" || word == "0") return false;
  return is_not(text, "true or false", {});
}

Result<std::uint64_t> parse_count(std::string_view text) {
  if (const auto count = parse_number<std::uint64_t>(text)) return *count;
  return is_not(text, "a whole number of 0 or more", {});
}

Result<std::uint64_t> parse_size(std::string_view text) {
  const std::string lower = lower_case(text);
  std::string_view rest = lower;
  const auto bytes = take_quantity(rest, kSizeUnits);
  if (bytes && rest.empty() && *bytes <= kLargestQuantity) {
    return static_cast<std::uint64_t>(*bytes);
  }
  return is_not(text, "a size", "write it like 4096, 512MiB or 1.5GiB");
}

Result<Millis> parse_duration(std::string_view text) {
  if (text == "0") return 0;
  const std::string lower = lower_case(text);
  std::string_view rest = lower;
  double total = 0;
  while (const auto part = take_quantity(rest, kTimeUnits)) {
    total += *part;
    if (rest.empty() && total <= kLargestQuantity) return static_cast<Millis>(total);
  }
  return is_not(text, "a duration", "give it a unit, as in 500ms, 60s, 1h30m or 7d");
}

Result<std::string> parse_utf8(std::string_view text) {
  if (edn::is_utf8(text)) return std::string(text);
  return fail(Code::kInvalid, "it is not UTF-8");
}

Result<service::Moment> parse_moment(std::string_view text) {
  if (const auto t = parse_number<std::int64_t>(text); t && *t >= 0) {
    const EntityId id{static_cast<std::uint64_t>(*t)};
    const bool is_id = in_partition(id, Partition::kTransaction);
    return service::Moment{is_id ? static_cast<std::int64_t>(sequence_of(id)) : *t};
  }
  std::optional<Millis> instant = edn::parse_instant(text);
  if (const auto form = edn::read(text); form && !instant) {
    if (form->is_tagged("inst")) instant = form->inner().as_long();
    if (form->is(edn::Kind::kString)) instant = edn::parse_instant(form->text());
  }
  if (instant) return service::Moment{*instant, true};
  return is_not(text, "a transaction's t or a time",
                "write it like 42, 2026-03-01 or 2026-03-01T09:30:00Z");
}

Parser<std::uint64_t> count_parser(std::uint64_t most) {
  return [most](std::string_view text) -> Result<std::uint64_t> {
    VARVE_ASSIGN(const std::uint64_t count, parse_count(text));
    if (count > 0 && count <= most) return count;
    return fail(Code::kInvalid, fmt::format("it must be from 1 to {}", most));
  };
}

Parser<Millis> duration_parser(const char* least, const char* most) {
  return [least, most](std::string_view text) -> Result<Millis> {
    VARVE_ASSIGN(const Millis time, parse_duration(text));
    if (time >= parse_duration(least).value() && time <= parse_duration(most).value()) return time;
    return fail(Code::kInvalid, fmt::format("it must be from {} to {}", least, most));
  };
}

std::string Address::text() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

bool Address::is_loopback() const {
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  if (const auto v6 = as_ipv6(host)) {
    return std::ranges::equal(v6->s6_addr, in6addr_loopback.s6_addr);
  }
  return lower_case(host) == "localhost";
}

bool Address::is_wildcard() const {
  if (in_addr v4{}; inet_aton(host.c_str(), &v4) != 0) return v4.s_addr == INADDR_ANY;
  const auto v6 = as_ipv6(host);
  return v6 && std::ranges::equal(v6->s6_addr, in6addr_any.s6_addr);
}

Result<Address> parse_address(std::string_view text) { return read_address(Address().port, text); }

Parser<Address> address_parser(std::uint16_t usual_port) {
  return std::bind_front(read_address, usual_port);
}

Result<std::vector<std::string>> parse_addresses(std::string_view text) {
  if (text.empty()) return fail(Code::kInvalid, "the value is empty");
  std::vector<std::string> addresses;
  for (const auto part : std::views::split(text, ',')) {
    VARVE_ASSIGN(const Address address, parse_address({part.begin(), part.end()}));
    addresses.push_back(address.text());
  }
  return addresses;
}

}  // namespace varve::cli
