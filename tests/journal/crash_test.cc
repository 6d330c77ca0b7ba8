#include "base/logging.h"
#include "journal/fixture.h"

namespace varve::journal {
namespace {

using test::fails_with;
using test::must;
using test::SimulatedDisk;
using Fault = SimulatedDisk::Fault;

// Drives a journal, and holds each replay to all that it has promised before.
class Witness {
 public:
  explicit Witness(std::uint64_t seed) : rig_(seed) {}

  SimulatedDisk& disk() { return rig_.disk; }

  Status replay() {
    const Status status = rig_.replay();
    // Records are numbered, so the first one says where the replay began.
    const std::size_t begin = rig_.seen.empty() ? purgeable_ : std::stoul(rig_.seen.front());
    const std::size_t end = begin + rig_.seen.size();
    require(begin >= purged_, "a purged record came back");
    require(begin <= purgeable_, "the oldest records are lost");
    require(end <= records_.size(), "a refused or discarded record came back");
    for (std::size_t n = begin; n < end; ++n) {
      require(rig_.seen[n - begin] == records_[n], "a record is changed or out of order");
      const LogIndex index = rig_.indexes[n - begin];
      require(indexes_.try_emplace(n, index).first->second == index, "a record's index changed");
    }
    require(!status || end >= promised_, "a record that was acknowledged or shown is lost");
    promised_ = std::max(promised_, end);
    if (status) records_.resize(promised_);
    return status;
  }

  Status append(const std::vector<std::size_t>& sizes) {
    for (const std::size_t size : sizes) {
      records_.push_back(std::to_string(records_.size()) + " " + std::to_string(++attempts_) +
                         std::string(size, '.'));
    }
    const Status status = rig_.journal->append(std::span(records_).last(sizes.size()));
    if (status) promised_ = records_.size();
    if (!status && status.error().code == Code::kNoSpace) records_.resize(promised_);
    return status;
  }

  Status seal() { return rig_.journal->seal(); }

  // As a checkpoint does: commits go on between the finalizing and the purge.
  Status checkpoint() {
    VARVE_ASSIGN(const LogIndex through, rig_.journal->finalize());
    const std::size_t covered = promised_;
    VARVE_TRY(append({5}));
    purgeable_ = covered;
    VARVE_TRY(rig_.journal->purge(through));
    purged_ = covered;
    return {};
  }

  // Restarts after a loss of power: the journal must open, take a write and keep it.
  void recover() {
    for (int round = 0; round < 2; ++round) {
      disk().restart();
      must(replay());
      must(append({100}));
      disk().lose_power();
    }
  }

 private:
  static void require(bool holds, const char* otherwise) {
    if (!holds) throw std::runtime_error(otherwise);
  }

  Rig rig_;
  Records records_;            // all that a replay may show
  std::size_t promised_ = 0;   // how many of them it must reach
  std::size_t purged_ = 0;     // how many it must leave out
  std::size_t purgeable_ = 0;  // how many it may leave out
  std::map<std::size_t, LogIndex> indexes_;
  std::size_t attempts_ = 0;
};

Status short_life(Witness& witness) {
  VARVE_TRY(witness.replay());
  VARVE_TRY(witness.append({10}));
  return witness.append({600, 0, 900});
}

Status life_with_checkpoint(Witness& witness) {
  VARVE_TRY(short_life(witness));
  return witness.checkpoint();
}

// Batches within a sector, across sectors, past the fill and too large for fill.
Status long_life(Witness& witness) {
  VARVE_TRY(short_life(witness));
  VARVE_TRY(witness.seal());
  VARVE_TRY(witness.append({9000, 9000}));
  VARVE_TRY(witness.checkpoint());
  VARVE_TRY(witness.append({70'000, 70'000}));
  VARVE_TRY(life_with_checkpoint(witness));
  return witness.seal();
}

// Returns whether the fault struck. If it did, the caller must have been told.
bool strike(Witness& witness, Status (*life)(Witness&), Fault fault, std::uint64_t after) {
  witness.disk().restart();
  witness.disk().schedule(fault, after);
  const Status status = life(witness);
  if (!witness.disk().faulted()) {
    must(status);
    return false;
  }
  EXPECT_TRUE(fails_with(status, Code::kIo, "simulated"));
  return true;
}

class Crash : public testing::Test {
 protected:
  void SetUp() override { set_log_level(Severity::kError); }
  void TearDown() override { set_log_level(Severity::kWarning); }

  static constexpr std::array kFaults = {Fault::kError, Fault::kKill, Fault::kPowerLoss};
};

TEST_F(Crash, AtEveryOperation) {
  for (std::uint64_t seed = 0; seed < 90; ++seed) {
    std::uint64_t n = 0;
    for (;; ++n) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", operation " << n);
      Witness witness((seed * 1000) + n);
      if (!strike(witness, long_life, kFaults[seed % 3], n)) break;
      ASSERT_NO_THROW(witness.recover());
    }
    ASSERT_GT(n, 50);
  }
}

TEST_F(Crash, AtEveryOperationOfTheRecoveryFromEveryCrash) {
  for (std::uint64_t seed = 0; seed < 90; ++seed) {
    bool first_struck = true;
    for (std::uint64_t first = 0; first_struck; ++first) {
      for (std::uint64_t second = 0;; ++second) {
        SCOPED_TRACE(testing::Message() << "seed " << seed << ", at " << first << ", " << second);
        Witness witness((((seed * 100) + first) * 100) + second);
        first_struck = strike(witness, life_with_checkpoint, kFaults[seed % 3], first);
        bool second_struck = false;
        ASSERT_NO_THROW(second_struck = strike(witness, short_life, kFaults[seed / 3 % 3], second));
        witness.disk().lose_power();
        ASSERT_NO_THROW(witness.recover());
        if (!second_struck) break;
      }
    }
  }
}

TEST_F(Crash, AFullDiskRefusesWritesUntilThereIsSpace) {
  for (std::uint64_t capacity = 0; capacity < 140'000; capacity += 1 + (capacity / 50)) {
    for (const bool reopen : {false, true}) {
      SCOPED_TRACE(testing::Message() << "capacity " << capacity << ", reopen " << reopen);
      Witness witness(capacity);
      witness.disk().set_capacity(capacity);
      ASSERT_TRUE(fails_with(long_life(witness), Code::kNoSpace, "j/edits_inprogress"));
      if (reopen) {
        witness.disk().lose_power();
        witness.disk().restart();
        witness.disk().set_capacity(0);
        must(witness.replay());
        ASSERT_TRUE(fails_with(witness.append({1}), Code::kNoSpace, "full"));
      }
      witness.disk().set_capacity(SimulatedDisk::kUnlimited);
      must(witness.append({10, 10}));
      witness.disk().lose_power();
      ASSERT_NO_THROW(witness.recover());
    }
  }
}

TEST_F(Crash, RecoveryFromEveryCrashNeedsNoSpace) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    for (std::uint64_t n = 0;; ++n) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", operation " << n);
      Witness witness((seed * 1000) + n);
      if (!strike(witness, long_life, kFaults[seed % 3], n)) break;
      witness.disk().restart();
      witness.disk().set_capacity(0);
      ASSERT_NO_THROW(must(witness.replay()));
    }
  }
}

}  // namespace
}  // namespace varve::journal
