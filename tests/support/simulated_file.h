#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/random.h"

namespace varve::test {

// Decides which of a series of unsynced changes reach the disk: none, all, a prefix or any.
class Luck {
 public:
  Luck(Random& random, std::size_t changes);
  bool next_survives();

 private:
  Random& random_;
  std::uint64_t prefix_ = 0;   // so many more survive for certain
  std::uint64_t eighths_ = 0;  // the chance of each later one
};

// One file of a SimulatedDisk: what reads see, and what would outlast a loss of power.
// A sector is written whole or not at all. Threads: one at a time.
class SimulatedFile {
 public:
  static constexpr std::size_t kSectorBytes = 512;

  [[nodiscard]] const std::string& bytes() const { return visible_; }

  void write(std::uint64_t offset, std::string_view bytes);
  void resize(std::uint64_t size);
  void sync();
  // As on Linux: pages that were not written count as clean, so reads still see them and no later
  // sync stores them.
  void fail_sync(Random& random);
  void lose_power(Random& random);
  void flip_bit(std::uint64_t bit);

 private:
  // A sector's new contents, or without any, the file's new size.
  struct Change {
    std::uint64_t offset = 0;
    std::string sector;
  };

  void store(const Change& change);

  std::string visible_;
  std::string durable_;
  std::vector<Change> unsynced_;
};

}  // namespace varve::test
