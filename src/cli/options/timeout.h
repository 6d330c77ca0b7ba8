#pragma once

#include <optional>
#include <thread>

#include "base/cancellation.h"
#include "base/clock.h"
#include "cli/command.h"

namespace varve::cli {

Parameter timeout_option(std::optional<Millis>& target);

// Cancels once `time` has passed, or never if there is none.
class Timeout {
 public:
  explicit Timeout(std::optional<Millis> time);

  [[nodiscard]] const Cancellation& cancellation() const { return cancellation_; }
  [[nodiscard]] bool has_passed() const { return cancellation_.cancelled(); }

 private:
  Cancellation cancellation_;
  std::jthread timer_;
};

}  // namespace varve::cli
