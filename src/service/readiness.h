#pragma once

#include <string>
#include <string_view>

#include "service/host.h"

namespace varve::service {

// Whether clients should be sent to a server.
struct Readiness {
  std::string role;
  std::string_view reason;  // why not: draining, trouble, no_leader or not_leader

  [[nodiscard]] bool is_ready() const { return reason.empty(); }
};

// It never waits. A full disk or a damaged database leaves a server ready, since it still serves
// the rest, and no other server would do better.
Readiness readiness(const Host& host, bool draining, bool must_lead = false);

}  // namespace varve::service
