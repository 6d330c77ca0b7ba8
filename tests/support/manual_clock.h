#pragma once

#include <atomic>

#include "base/clock.h"

namespace varve::test {

// A clock that moves only when told to. Threads: any.
class ManualClock final : public Clock {
 public:
  static constexpr Millis kStartOf2024 = 1'704'067'200'000;

  explicit ManualClock(Millis now = kStartOf2024) : now_(now) {}

  [[nodiscard]] Millis now() const override { return now_; }
  [[nodiscard]] Millis elapsed() const override { return elapsed_; }

  void advance(Millis duration) {
    now_ += duration;
    elapsed_ += duration;
  }

  // Makes wall time jump, either way, while no time passes.
  void set(Millis now) { now_ = now; }

 private:
  std::atomic<Millis> now_;
  std::atomic<Millis> elapsed_ = 0;
};

}  // namespace varve::test
