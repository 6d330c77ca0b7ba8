#include "base/random.h"

#include <sys/random.h>

#include "base/error.h"

namespace varve {
namespace {

class SystemRandom final : public Random {
 public:
  SystemRandom() : Random(0) {}

  std::uint64_t next() override {
    std::uint64_t number = 0;
    VARVE_CHECK(getentropy(&number, sizeof number) == 0);
    return number;
  }
};

}  // namespace

Random& system_random() {
  static SystemRandom random;
  return random;
}

}  // namespace varve
