#include "sync/session/loop.h"

#include <gtest/gtest.h>

#include "support/manual_clock.h"

namespace varve::test {
namespace {

using sync::session::Job;
using sync::session::Loop;

TEST(SyncLoop, AJobThatIsCancelledOrReplacedLeavesNothingQueued) {
  ManualClock clock;
  Loop loop(clock, false);
  Job job(loop);
  const auto runs = std::make_shared<int>(0);
  const auto start = [&] { job.start([runs](const Cancellation& /*stop*/) { ++*runs; }); };
  start();
  start();
  EXPECT_EQ(runs.use_count(), 2);
  EXPECT_TRUE(loop.work_once());
  start();
  job.cancel();
  EXPECT_EQ(runs.use_count(), 1);
  EXPECT_FALSE(loop.work_once());
  EXPECT_EQ(*runs, 1);
}

TEST(SyncLoop, AJobThatRunsIsAskedToStop) {
  ManualClock clock;
  Loop loop(clock, false);
  Job job(loop);
  job.start([&job](const Cancellation& stop) {
    EXPECT_FALSE(stop.cancelled());
    job.cancel();
    EXPECT_TRUE(stop.cancelled());
  });
  EXPECT_TRUE(loop.work_once());
}

}  // namespace
}  // namespace varve::test
