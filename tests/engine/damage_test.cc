// Damage to one file of one database must not stop the rest.
#include <gtest/gtest.h>

#include "engine/rig.h"

namespace varve::test {
namespace {

class Damage : public testing::Test, public Rig {
 protected:
  Damage() {
    options.memtable_bytes = options.checkpoint_bytes = 4 * kKiB;
    open_with("a");
    write("a", 30);
    must(engine->index_now("a"));
    must(engine->checkpoint());
    must(engine->collect_garbage(0));
    run_ = files(".run").back();
    must(engine->create_database("b", item_schema()));
  }

  void write(const std::string& database, int count) {
    for (int i = 0; i < count; ++i) {
      must(engine->transact(write_of(database, fmt::format(R"([{{:item/text "{}"}}])", i))));
      clock.advance(100);
      std::ignore = engine->maintain();
    }
  }

  // Stops the engine, and flips a bit this many bytes from the file's start, or else its end.
  void spoil(const std::string& path, std::int64_t byte) {
    engine = nullptr;
    const auto size = static_cast<std::int64_t>(must(read_file(disk, path)).size());
    disk.flip_bit(path, (byte < 0 ? size + byte : byte) * 8);
  }

  std::string run_;
};

TEST_F(Damage, ADatabaseThatCannotOpenIsKeptForRepairWhileOthersAreServed) {
  const std::uint64_t next_entity = db("a").next_entity();
  spoil(run_, -12);
  open();
  EXPECT_TRUE(fails_with(engine->snapshot("a"), Code::kDamaged, run_));
  EXPECT_TRUE(fails_with(engine->transact(put_item("a", 1)), Code::kDamaged, run_));
  write("b", 200);
  must(engine->collect_garbage(0));
  EXPECT_GT(engine->statistics().checkpoints, 0U);
  EXPECT_EQ(files(run_).size(), 1U);

  EXPECT_TRUE(problems().contains(run_));
  EXPECT_EQ(must(engine::repair(kFolder, options)), 1U);
  EXPECT_EQ(problems(), "");
  open();
  EXPECT_EQ(db("a").next_entity(), next_entity);
}

TEST_F(Damage, ADatabaseThatCannotOpenCanBeDeleted) {
  spoil(run_, -12);
  open();
  EXPECT_TRUE(must(engine->delete_database("a")));
  must(engine->collect_garbage(0));
  EXPECT_EQ(problems(), "");
}

TEST_F(Damage, LaterRunsMergeWithoutABadOne) {
  spoil(run_, 20);
  open();
  write("a", 2000);
  EXPECT_TRUE(engine->statistics().trouble.contains(run_));
  EXPECT_LT(db("a").indexes().runs().size(), 20U);
}

TEST_F(Damage, CheckpointsGoOnPastABadChunk) {
  const std::vector<std::string> chunks = files(".log");
  for (const std::string& path : chunks) disk.flip_bit(path, 20 * 8);
  write("a", 100);
  must(engine->checkpoint());
  EXPECT_EQ(engine->statistics().trouble, "");
}

TEST_F(Damage, ARepairCutShortAtAnyOperationLosesNothing) {
  const std::string before = must(dump());
  spoil(run_, 20);
  for (std::uint64_t n = 0;; ++n) {
    disk.schedule(SimulatedDisk::Fault::kPowerLoss, n);
    const bool done = engine::repair(kFolder, options).has_value();
    disk.restart();
    if (done) break;
    ASSERT_LT(n, 1000U);
  }
  EXPECT_EQ(problems(), "");
  open();
  EXPECT_TRUE(must(dump()) == before);
}

}  // namespace
}  // namespace varve::test
