#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace varve::cluster {

// What a leader says of itself in the journal's seals. It is advice: the epoch alone gives safety.
struct Lease {
  std::string endpoint;  // where it takes requests
  Millis duration = 0;
  Millis renewed_at = 0;  // by its wall clock; only for people
  // Set in its last seal, if it stepped down by choice: the endpoint of the standby that should
  // take over, or empty for any.
  std::optional<std::string> successor;

  [[nodiscard]] std::string encode() const;
  static std::optional<Lease> decode(std::string_view bytes);
};

}  // namespace varve::cluster
