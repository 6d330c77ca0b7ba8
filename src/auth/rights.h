#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace varve::auth {

// Each includes those before it.
enum class Right : std::uint8_t { kNone, kRead, kWrite, kAdmin };

// In place of a database's name: all of them, later ones too, and the server itself.
inline constexpr std::string_view kEveryDatabase = "*";

// By database name.
using Grants = std::map<std::string, Right, std::less<>>;

// Whom a request comes from.
struct Principal {
  std::string name;  // its token's; empty on a server that takes requests without one
  Grants grants;

  [[nodiscard]] Right right_on(std::string_view database) const;
};

}  // namespace varve::auth
