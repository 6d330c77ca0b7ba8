#include "base/random.h"

#include <sys/random.h>

#include "base/error.h"

namespace varve {

Random& system_random() {
  static Random random([] {
    std::uint64_t seed = 0;
    VARVE_CHECK(getentropy(&seed, sizeof seed) == 0);
    return seed;
  }());
  return random;
}

}  // namespace varve
