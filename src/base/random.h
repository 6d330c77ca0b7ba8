#pragma once

#include <atomic>
#include <cstdint>

namespace varve {

// Number `n`, from 1, of the SplitMix64 sequence of `seed`.
constexpr std::uint64_t split_mix(std::uint64_t seed, std::uint64_t n) {
  std::uint64_t z = seed + (n * 0x9e3779b97f4a7c15);
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

// Ids that must not repeat, as a seeded sequence so that simulations replay. One of its numbers
// gives away all the others. Threads: any.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(seed) {}
  virtual ~Random() = default;

  virtual std::uint64_t next() {
    return split_mix(seed_, drawn_.fetch_add(1, std::memory_order_relaxed) + 1);
  }

 private:
  std::uint64_t seed_;
  std::atomic<std::uint64_t> drawn_ = 0;
};

// Asks the operating system for each number, so that none can be told from those that users see.
// For many numbers, seed a Random from it.
Random& system_random();

}  // namespace varve
