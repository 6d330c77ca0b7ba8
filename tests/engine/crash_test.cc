// One workload, with a fault at each of its disk operations in turn.
#include <gtest/gtest.h>

#include "engine/rig.h"

namespace varve::test {
namespace {

using engine::Engine;
using Fault = SimulatedDisk::Fault;

struct Step {
  std::optional<engine::Write> write;  // consecutive ones go in one batch
  std::function<bool(Rig&)> act;       // whether it succeeded
  bool is_upkeep = false;              // it changes nothing that users see
};

std::vector<Step> workload() {
  std::vector<Step> steps;
  int serial = 0;
  const auto change = [&](auto act) {
    steps.push_back({{}, [act](Rig& rig) { return act(*rig.engine).has_value(); }});
  };
  const auto upkeep = [&](auto act) {
    change(act);
    steps.back().is_upkeep = true;
  };
  const auto writes = [&](const char* database, int count) {
    for (; count > 0; --count, ++serial) {
      steps.push_back({put_item(database, serial % 5,
                                std::string(serial * 37 % 700, 'x') + std::to_string(serial))});
      steps.back().write->key = std::to_string(serial);
    }
  };
  const auto checkpoint = [](Engine& e) { return e.checkpoint(); };
  const auto collect = [](Engine& e) { return e.collect_garbage(0); };

  change([](Engine& e) { return e.create_database("a", item_schema()); });
  writes("a", 4);
  upkeep([](Engine& e) { return e.index_now("a"); });
  writes("a", 3);
  upkeep(checkpoint);
  change([](Engine& e) { return e.create_database("b", item_schema()); });
  writes("b", 2);
  writes("a", 2);
  change([](Engine& e) { return e.set_cursor("a", "sink", "7"); });
  change([](Engine& e) { return e.fork_database("a", "c", 8); });
  writes("c", 2);
  steps.push_back({write_of("c", "[[:db/add :item/text :db/index true]]")});
  upkeep([](Engine& e) { return e.index_now("c"); });
  upkeep(collect);
  change(
      [](Engine& e) { return e.set_index_policy("b", [](auto& policy) { policy.backoff = 9; }); });
  upkeep(checkpoint);
  change([](Engine& e) { return e.delete_database("a"); });
  upkeep(collect);
  for (int round = 0; round < 4; ++round) {
    writes("b", 3);
    steps.push_back({{},
                     [](Rig& rig) {
                       rig.clock.advance(6000);
                       rig.clock.set(ManualClock::kStartOf2024);
                       return rig.engine->maintain().has_value();
                     },
                     true});
  }
  upkeep(collect);
  writes("c", 1);
  return steps;
}

// Steps before `acknowledged` were; those from there to `attempted` may have happened.
struct Progress {
  std::size_t acknowledged = 0;
  std::size_t attempted = 0;
};

// Goes on after failed upkeep, and stops at the first change that fails.
Progress play(Rig& rig, const std::vector<Step>& steps, std::size_t from) {
  for (std::size_t next = from; next < steps.size(); from = next) {
    std::vector<engine::Write> batch;
    for (; next < steps.size() && steps[next].write; ++next) batch.push_back(*steps[next].write);
    if (batch.empty()) {
      const Step& step = steps[next++];
      if (!step.act(rig) && !step.is_upkeep) return {from, next};
      continue;
    }
    for (const auto& receipt : rig.engine->transact(std::move(batch))) {
      if (!receipt) return {from, next};
      ++from;
    }
  }
  return {from, from};
}

class Crash : public testing::Test {
 protected:
  Crash() {
    Rig rig;
    prepare(rig);
    rig.open();
    dumps_.push_back(must(rig.dump()));
    for (const Step& step : steps_) {
      EXPECT_EQ(play(rig, {step}, 0).acknowledged, 1U);
      dumps_.push_back(must(rig.dump()));
    }
    EXPECT_EQ(rig.problems(), "");
  }

  static void prepare(Rig& rig) { rig.options.checkpoint_bytes = 4 * kKiB; }

  Progress open_and_play(Rig& rig, std::size_t from) const {
    return rig.try_open() ? play(rig, steps_, from) : Progress{from, from};
  }

  // The step that the engine's contents have reached, which must lie within `progress`.
  [[nodiscard]] std::size_t reached(const Rig& rig, Progress progress) const {
    const std::string dump = must(rig.dump());
    for (std::size_t at = progress.acknowledged; at <= progress.attempted; ++at) {
      if (dumps_[at] == dump) return at;
    }
    throw std::runtime_error(fmt::format("not the state after any of steps {} to {}",
                                         progress.acknowledged, progress.attempted));
  }

  void expect_to_finish(Rig& rig, std::size_t from) const {
    ASSERT_EQ(play(rig, steps_, from).acknowledged, steps_.size());
    must(rig.engine->collect_garbage(0));
    rig.crash();
    ASSERT_EQ(rig.problems(), "");
    rig.open();
    ASSERT_TRUE(must(rig.dump()) == dumps_.back());
  }

  void sweep(Fault fault, std::uint64_t seed) const {
    std::uint64_t n = 0;
    for (; !HasFailure(); ++n) {
      SCOPED_TRACE(fmt::format("seed {}, operation {}", seed, n));
      Rig rig(seed * 1000 + n);
      prepare(rig);
      rig.disk.schedule(fault, n);
      Progress progress = open_and_play(rig, 0);
      rig.engine = nullptr;
      if (!rig.disk.faulted()) break;
      if (fault == Fault::kError && seed % 2 == 0) rig.disk.lose_power();
      rig.disk.restart();

      // What recovery has shown must outlast a second fault, in recovery or soon after it.
      rig.disk.schedule(Fault::kPowerLoss, rig.random.next() % 24);
      if (rig.try_open() && rig.dump()) progress = play(rig, steps_, reached(rig, progress));
      rig.crash();
      rig.open();
      expect_to_finish(rig, reached(rig, progress));
    }
    EXPECT_GT(n, 100U);
  }

  const std::vector<Step> steps_ = workload();
  std::vector<std::string> dumps_;  // by how many steps have been done
};

TEST_F(Crash, PowerLossAtEveryOperation) {
  for (std::uint64_t seed = 0; seed < 3; ++seed) sweep(Fault::kPowerLoss, seed);
}

TEST_F(Crash, KillAtEveryOperation) { sweep(Fault::kKill, 0); }

TEST_F(Crash, ErrorAtEveryOperation) {
  for (std::uint64_t seed = 0; seed < 2; ++seed) sweep(Fault::kError, seed);
}

TEST_F(Crash, ADiskThatFillsAtAnyStepRefusesWritesServesReadsAndRecovers) {
  std::size_t refused = 0;
  for (std::size_t full_at = 0; full_at < steps_.size() && !HasFailure(); ++full_at) {
    for (const std::uint64_t room : {0, 700, 5000}) {
      SCOPED_TRACE(fmt::format("step {}, room {}", full_at, room));
      Rig rig(full_at);
      prepare(rig);
      rig.open();
      play(rig, {steps_.begin(), steps_.begin() + static_cast<std::ptrdiff_t>(full_at)}, 0);
      rig.open();  // which leaves the journal no room of its own
      rig.disk.set_capacity(rig.disk.used() + room);
      const std::size_t done = play(rig, steps_, full_at).acknowledged;
      refused += done < steps_.size() ? 1 : 0;
      ASSERT_TRUE(must(rig.dump()) == dumps_[done]);
      if (room == 700) {
        rig.crash();
        rig.open();
        ASSERT_TRUE(must(rig.dump()) == dumps_[done]);
      }
      rig.disk.set_capacity(SimulatedDisk::kUnlimited);
      expect_to_finish(rig, done);
    }
  }
  EXPECT_GT(refused, 2 * steps_.size());
}

TEST_F(Crash, AFlippedBitAnywhereIsNamedAndNeverServed) {
  Rig rig;
  prepare(rig);
  rig.open();
  play(rig, steps_, 0);
  rig.engine = nullptr;
  std::size_t flips = 0;
  for (const std::string& path : rig.disk.files()) {
    const std::uint64_t bits = must(read_file(rig.disk, path)).size() * 8;
    // Each byte of a header, and then a spread. The blocks' and journal's own tests flip every bit.
    for (std::uint64_t bit = 0; bit < bits; bit += bit < 200 ? 9 : 1 + rig.random.next() % 1500) {
      SCOPED_TRACE(fmt::format("{}, bit {}", path, bit));
      rig.disk.flip_bit(path, bit);
      const Status opened = rig.try_open();
      const Result<std::string> dump = opened ? rig.dump() : std::unexpected(opened.error());
      ASSERT_TRUE(dump ? *dump == dumps_.back() : dump.error().message().contains(path));
      ASSERT_TRUE(rig.problems().contains(path));
      rig.disk.flip_bit(path, bit);
      ++flips;
    }
  }
  EXPECT_GT(flips, 200U);
  EXPECT_EQ(rig.problems(), "");
}

}  // namespace
}  // namespace varve::test
