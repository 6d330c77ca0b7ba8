#pragma once

#include <cstdint>

namespace varve {

// Milliseconds: since the Unix epoch for a point in time, else a duration.
using Millis = std::int64_t;

// Threads: any.
class Clock {
 public:
  virtual ~Clock() = default;
  // Wall time. It may jump either way.
  [[nodiscard]] virtual Millis now() const = 0;
  // For measuring intervals. It never goes back.
  [[nodiscard]] virtual Millis elapsed() const = 0;
};

const Clock& system_clock();

}  // namespace varve
