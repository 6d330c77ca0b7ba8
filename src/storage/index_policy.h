#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.h"

namespace varve::storage {

// When a database's newest datoms are written to the store. A full memtable is written regardless.
struct IndexPolicy {
  Millis interval = 5000;            // the least wait between runs
  std::uint32_t backoff = 4;         // also wait this many times the last run's duration
  std::uint64_t tail_threshold = 0;  // put off a tail with fewer datoms than this,
  Millis tail_deadline = 60'000;     // but for no longer than this

  friend bool operator==(const IndexPolicy&, const IndexPolicy&) = default;
};

// Follows one database's policy. Times are Clock::elapsed.
class IndexSchedule {
 public:
  explicit IndexSchedule(Millis now) : last_run_(now) {}

  // Whether to index now, when `tail` datoms are waiting.
  bool is_due(const IndexPolicy& policy, std::uint64_t tail, Millis now);
  void ran(Millis started, Millis now);

 private:
  Millis last_run_;
  Millis last_duration_ = 0;
  std::optional<Millis> tail_since_;
};

}  // namespace varve::storage
