#include <gtest/gtest.h>

#include <filesystem>

#include "base/logging.h"
#include "fuzz/target.h"

namespace varve::fuzz {
namespace {

// Seeds that the parser refuses would leave a fuzzer at its door.
TEST(Fuzz, EveryParserTakesManyOfItsSeeds) {
  set_log_level(Severity::kNone);
  for (const Target& target : targets()) {
    SCOPED_TRACE(target.name);
    const Inputs seeds = target.seeds();
    std::size_t taken = 0;
    for (const std::string& seed : seeds) {
      SCOPED_TRACE(testing::PrintToString(seed));
      taken += target.run(seed) ? 1 : 0;
    }
    EXPECT_GT(taken, seeds.size() / 5);
  }
}

TEST(Fuzz, InputsThatOnceBrokeAPromiseDoNot) {
  set_log_level(Severity::kNone);
  for (const auto& folder : std::filesystem::directory_iterator("tests/fuzz/found")) {
    const auto target = std::ranges::find(targets(), folder.path().filename(), &Target::name);
    ASSERT_NE(target, targets().end()) << folder.path();
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      SCOPED_TRACE(file.path());
      target->run(file_bytes(file.path()));
    }
  }
}

}  // namespace
}  // namespace varve::fuzz
