#pragma once

#include <atomic>

namespace varve {

// Asks long work to stop, which it does by failing with Code::kCancelled.
// Threads: any, and signal handlers.
class Cancellation {
 public:
  void cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> cancelled_ = false;
};

}  // namespace varve
