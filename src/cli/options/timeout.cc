#include "cli/options/timeout.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "cli/values.h"

namespace varve::cli {
namespace {

// The clock counts nanoseconds, and overflows at 292 years.
constexpr std::chrono::milliseconds kLongestTimeout = std::chrono::years(100);

}  // namespace

Parameter timeout_option(std::optional<Millis>& target) {
  return {"--timeout", "DURATION", "Fail after this long (never)", into(target, parse_duration)};
}

Timeout::Timeout(std::optional<Millis> time) {
  if (!time) return;
  const auto patience = std::min(std::chrono::milliseconds(*time), kLongestTimeout);
  timer_ = std::jthread([this, patience](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, patience, [] { return false; });
    cancellation_.cancel();
  });
}

}  // namespace varve::cli
