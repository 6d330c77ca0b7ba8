#pragma once

#include <atomic>
#include <cstdint>

namespace varve {

// Ids that must not repeat, as a seeded sequence (SplitMix64) so that simulations replay.
// Not for secrets. Threads: any.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t z = state_.fetch_add(kStep, std::memory_order_relaxed) + kStep;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

 private:
  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;
  std::atomic<std::uint64_t> state_;
};

// Seeded by the operating system.
Random& system_random();

}  // namespace varve
