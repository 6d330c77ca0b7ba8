#pragma once

#include <mimalloc.h>

#include <chrono>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <thread>

#include "base/blocked_signals.h"

namespace varve::cli {

// While it lives, mimalloc 2.0 keeps freed memory if the process is busy, and otherwise gives it
// back at once. A bulk load would spend a third of its time faulting memory in again. But each
// reuse renews mimalloc's delay, so with any fixed one, a thread that works now and then keeps for
// good as much as it ever had.
class MemoryKeeper {
 public:
  MemoryKeeper() {
    keep(true);
    const BlockedSignals blocked;
    thread_ = std::jthread(watch);
  }

 private:
  static constexpr std::chrono::milliseconds kPeriod{250};
  static constexpr std::clock_t kBusyTicks = CLOCKS_PER_SEC / 10;  // of processor time in a period
  static constexpr long kKeptMillis = 1000;

  static void keep(bool busy) {
    mi_option_set(mi_option_decommit_delay, busy ? kKeptMillis : 0);
    mi_option_set(mi_option_segment_decommit_delay, busy ? kKeptMillis : 0);
    if (!busy) mi_collect(true);  // what ended threads have left
  }

  static void watch(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopping;
    std::clock_t before = std::clock();
    while (!stopping.wait_for(lock, stop, kPeriod, [&] { return stop.stop_requested(); })) {
      const std::clock_t now = std::clock();
      keep(now - before >= kBusyTicks);
      before = now;
    }
  }

  std::jthread thread_;
};

}  // namespace varve::cli
