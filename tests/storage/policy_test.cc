#include <gtest/gtest.h>

#include "storage/index_policy.h"
#include "storage/merge_policy.h"

namespace varve::test {
namespace {

using storage::Pace;
using Sizes = index::Run::Sizes;

struct MergeCosts {
  std::size_t most_runs = 0;
  double rewrites = 0;  // of each row, on average
};

MergeCosts simulate(Pace pace, std::uint64_t flushes, std::uint64_t rows) {
  std::vector<Sizes> runs;
  MergeCosts costs;
  for (std::uint64_t i = 0; i < flushes; ++i) {
    runs.push_back({.live = rows});
    while (const auto first = storage::first_to_merge(runs, pace)) {
      for (; runs.size() > *first + 1; runs.pop_back()) runs[*first].live += runs.back().live;
      costs.rewrites += static_cast<double>(runs.back().live) / static_cast<double>(flushes * rows);
    }
    costs.most_runs = std::max(costs.most_runs, runs.size());
  }
  return costs;
}

TEST(MergePolicy, RunsAndRewritesStayLogarithmic) {
  const MergeCosts busy = simulate(Pace::kBusy, 4096, 500'000);
  EXPECT_LE(busy.most_runs, 18U);
  EXPECT_LE(busy.rewrites, 6);
  const MergeCosts settled = simulate(Pace::kSettled, 4096, 500'000);
  EXPECT_LE(settled.most_runs, 6U);
  EXPECT_LE(settled.rewrites, 20);
  EXPECT_LE(simulate(Pace::kBusy, 100'000, 3).most_runs, 20U);
}

TEST(MergePolicy, RetractionsBringAMergeForward) {
  EXPECT_EQ(storage::first_to_merge({{Sizes{.live = 1000}, Sizes{.live = 200}}}, Pace::kSettled),
            std::nullopt);
  EXPECT_EQ(storage::first_to_merge({{Sizes{.live = 1000}, Sizes{100, 0, 100}}}, Pace::kSettled),
            0U);
}

TEST(IndexSchedule, WaitsForTheIntervalTheBackoffAndTheThreshold) {
  const storage::IndexPolicy policy = {
      .interval = 100, .backoff = 4, .tail_threshold = 10, .tail_deadline = 1000};
  storage::IndexSchedule schedule(0);
  EXPECT_FALSE(schedule.is_due(policy, 10, 99));
  EXPECT_TRUE(schedule.is_due(policy, 10, 100));
  schedule.ran(100, 150);
  EXPECT_FALSE(schedule.is_due(policy, 10, 349));
  EXPECT_TRUE(schedule.is_due(policy, 10, 350));
  schedule.ran(350, 350);
  EXPECT_FALSE(schedule.is_due(policy, 0, 5000));
  EXPECT_FALSE(schedule.is_due(policy, 9, 6000));
  EXPECT_FALSE(schedule.is_due(policy, 9, 6999));
  EXPECT_TRUE(schedule.is_due(policy, 9, 7000));
}

}  // namespace
}  // namespace varve::test
