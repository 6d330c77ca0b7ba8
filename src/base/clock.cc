#include "base/clock.h"

#include <chrono>

namespace varve {
namespace {

template <typename Source>
Millis read_millis() {
  return std::chrono::floor<std::chrono::milliseconds>(Source::now().time_since_epoch()).count();
}

class SystemClock final : public Clock {
 public:
  [[nodiscard]] Millis now() const override { return read_millis<std::chrono::system_clock>(); }
  [[nodiscard]] Millis elapsed() const override { return read_millis<std::chrono::steady_clock>(); }
};

}  // namespace

const Clock& system_clock() {
  static const SystemClock clock;
  return clock;
}

}  // namespace varve
