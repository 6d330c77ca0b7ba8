#include "cli/options/timeout.h"

#include <chrono>
#include <thread>

#include "support/expect.h"

namespace varve::cli {
namespace {

TEST(Timeout, OnlyAShortOnePasses) {
  const Timeout none(std::nullopt);
  const Timeout centuries(Millis{200'000} * 24 * 3600 * 1000);
  const Timeout brief(50);
  while (!brief.has_passed()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_FALSE(none.has_passed());
  EXPECT_FALSE(centuries.has_passed());
}

}  // namespace
}  // namespace varve::cli
