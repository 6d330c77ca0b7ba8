#include "base/bytes.h"
#include "transfer/backup/fixture.h"

namespace varve::test {
namespace {

using Fault = SimulatedDisk::Fault;

class BackupFaults : public testing::TestWithParam<Fault> {};

TEST_P(BackupFaults, InTheTargetHarmNoEarlierBackupAndARerunCompletes) {
  std::uint64_t n = 0;
  for (; !HasFailure(); ++n) {
    SCOPED_TRACE(n);
    Rig rig(n);
    SimulatedDisk vault(n);
    stock(rig);
    must(back_up(rig, "shop", vault));
    const std::string earlier = contents(rig, "shop");
    churn(rig, "shop", 3);
    const std::string later = contents(rig, "shop");

    vault.schedule(GetParam(), n);
    const bool done = back_up(rig, "shop", vault).has_value();
    ASSERT_EQ(done, !vault.faulted());
    if (done) break;
    vault.restart();
    ASSERT_EQ(problems(vault), "");
    ASSERT_TRUE(restored(vault, {"shop", {}, 1}) == earlier);
    const std::string newest = restored(vault);
    ASSERT_TRUE(newest == earlier || newest == later);

    must(back_up(rig, "shop", vault));
    vault.lose_power();
    vault.restart();
    ASSERT_TRUE(restored(vault) == later);
  }
  EXPECT_GT(n, 12U);
}

TEST_P(BackupFaults, InTheSourceGiveAWholeBackupOrNone) {
  std::uint64_t n = 0;
  for (; !HasFailure(); ++n) {
    SCOPED_TRACE(n);
    Rig rig(n);
    SimulatedDisk vault;
    stock(rig);
    const std::string expected = contents(rig, "shop");
    rig.disk.schedule(GetParam(), n);
    const bool done = back_up(rig, "shop", vault).has_value();
    if (!rig.disk.faulted()) break;
    ASSERT_EQ(done, GetParam() == Fault::kError);
    ASSERT_TRUE(done ? restored(vault) == expected : vault.files().empty());
    rig.crash();
    rig.open();
    ASSERT_TRUE(contents(rig, "shop") == expected);
  }
  EXPECT_GT(n, 12U);
}

TEST_P(BackupFaults, InARestoreLeaveTheWholeDatabaseOrNone) {
  Rig original;
  SimulatedDisk vault;
  stock(original);
  must(back_up(original, "shop", vault));
  std::uint64_t n = 0;
  for (; !HasFailure(); ++n) {
    SCOPED_TRACE(n);
    Rig rig(n);
    rig.open();
    rig.disk.schedule(GetParam(), n);
    const bool done = restore(rig, {"shop"}, vault).has_value();
    if (!rig.disk.faulted()) break;
    rig.engine = nullptr;
    if (n % 2 == 0) rig.disk.lose_power();
    rig.disk.restart();
    rig.open();
    if (rig.engine->list_databases().empty()) {
      ASSERT_FALSE(done);
      must(rig.engine->collect_garbage(0));
      must(restore(rig, {"shop"}, vault));
    }
    must(rig.engine->collect_garbage(0));
    ASSERT_TRUE(contents(rig, "shop") == contents(original, "shop"));
    ASSERT_EQ(rig.problems(), "");
  }
  EXPECT_GT(n, 12U);
}

INSTANTIATE_TEST_SUITE_P(AtEveryOperation, BackupFaults,
                         testing::Values(Fault::kError, Fault::kKill, Fault::kPowerLoss));

class BackupDamage : public testing::Test {
 protected:
  BackupDamage() {
    stock(rig_);
    must(back_up(rig_, "shop", vault_));
    other_.open();
  }

  void expect_refusal(const std::string& path) {
    EXPECT_TRUE(fails_with(restore(other_, {"shop"}, vault_), Code::kDamaged, path));
    EXPECT_TRUE(problems(vault_).contains(path));
    EXPECT_TRUE(other_.engine->list_databases().empty());
    EXPECT_TRUE(other_.files("store/").empty());
  }

  static void overwrite(FileSystem& disk, const std::string& path, std::string_view bytes) {
    must(must(disk.open(path, FileSystem::Mode::kCreate))->write(0, bytes));
  }

  static std::string first_block(const std::string& blob) {
    return blob.substr(0, ByteReader(blob).big_endian<std::uint32_t>());
  }

  Rig rig_;
  SimulatedDisk vault_;
  Rig other_{1};
};

TEST_F(BackupDamage, AFlippedBitInAnyFileIsRefusedByName) {
  std::size_t flips = 0;
  for (const std::string& path : vault_.files()) {
    const std::uint64_t bits = must(read_file(vault_, path)).size() * 8;
    for (std::uint64_t bit = 0; bit < bits && !HasFailure(); ++flips) {
      SCOPED_TRACE(fmt::format("{}, bit {}", path, bit));
      vault_.flip_bit(path, bit);
      expect_refusal(path);
      vault_.flip_bit(path, bit);
      bit += bit < 100 ? 3 : 1 + rig_.random.next() % 300;
    }
  }
  EXPECT_GT(flips, 300U);
  EXPECT_EQ(restored(vault_), contents(rig_, "shop"));
}

TEST_F(BackupDamage, ACutLengthenedOrMissingFileIsRefusedAndTheNextBackupRepairsIt) {
  for (const std::string& path : vault_.files()) {
    if (!path.ends_with(".log") && !path.ends_with(".run")) continue;
    const std::string whole = must(read_file(vault_, path));
    for (const std::string& damaged : {std::string(), first_block(whole), whole.substr(1),
                                       whole + "more", std::string(whole.size(), '\0')}) {
      overwrite(vault_, path, damaged);
      expect_refusal(path);
      EXPECT_EQ(must(back_up(rig_, "shop", vault_)).replaced_files, 1U);
    }
    must(vault_.remove(path));
    expect_refusal(path);
    EXPECT_EQ(must(back_up(rig_, "shop", vault_)).copied_files, 1U);
  }
  EXPECT_EQ(problems(vault_), "");
}

TEST_F(BackupDamage, DamageInTheSourceIsNeverCopied) {
  must(rig_.engine->collect_garbage(0));
  for (const std::string& path : rig_.files(".run")) {
    SimulatedDisk fresh;
    rig_.disk.flip_bit(path, 100);
    EXPECT_TRUE(fails_with(back_up(rig_, "shop", fresh), Code::kDamaged, path));
    EXPECT_FALSE(must(open_target(fresh)).list());
    rig_.disk.flip_bit(path, 100);

    const std::string whole = must(read_file(rig_.disk, path));
    overwrite(rig_.disk, path, first_block(whole));
    EXPECT_FALSE(back_up(rig_, "shop", vault_));
    EXPECT_EQ(problems(vault_), "");
    overwrite(rig_.disk, path, whole);
  }
}

TEST_F(BackupDamage, AFullDiskRefusesARestoreAndGetsItsSpaceBack) {
  const std::uint64_t used = other_.disk.used();
  other_.disk.set_capacity(used + vault_.used() / 2);
  EXPECT_TRUE(fails_with(restore(other_, {"shop"}, vault_), Code::kNoSpace, ""));
  EXPECT_EQ(other_.disk.used(), used);
}

}  // namespace
}  // namespace varve::test
