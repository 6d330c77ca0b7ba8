#include "journal/local_journal.h"

#include "journal/fixture.h"
#include "journal/record.h"
#include "journal/segment.h"
#include "support/temp_folder.h"

namespace varve::journal {
namespace {

using test::fails_with;
using test::must;
using Fault = test::SimulatedDisk::Fault;

TEST(LocalJournal, ReplaysInOrderAcrossSegmentsAndWriters) {
  Rig rig;
  EXPECT_EQ(rig.open(), Records{});
  rig.append({"a", ""});
  must(rig.journal->seal());
  rig.append({"b"});
  EXPECT_EQ(must(rig.journal->finalize()), LogIndex{5});
  rig.append({"c"});
  EXPECT_EQ(rig.disk.files(), (Records{"j/edits_0000000000000000001-0000000000000000005",
                                       "j/edits_inprogress_0000000000000000006"}));
  rig.open();
  rig.append({"d"});
  EXPECT_EQ(rig.open(), (Records{"a", "", "b", "c", "d"}));
  EXPECT_EQ(rig.indexes,
            (std::vector{LogIndex{2}, LogIndex{3}, LogIndex{5}, LogIndex{7}, LogIndex{9}}));
}

TEST(LocalJournal, WorksOnTheRealDisk) {
  const test::TempFolder folder;
  Records written;
  for (const std::size_t size : {10, 300'000, 0, 20'000}) {
    Records seen;
    const auto journal = local_journal(posix_file_system(), folder.path(), system_random());
    must(journal->replay([&](LogIndex, std::string_view record) {
      seen.emplace_back(record);
      return Status();
    }));
    ASSERT_EQ(seen, written);
    written.emplace_back(size, 'x');
    must(journal->append({&written.back(), 1}));
  }
}

TEST(LocalJournal, CommitsABatchWithOneWriteAndOneSyncIntoFill) {
  Rig rig;
  rig.open();
  rig.append({"first"});
  const std::uint64_t operations = rig.disk.operations();
  const std::uint64_t used = rig.disk.used();
  rig.append(Records(64, "record"));
  EXPECT_EQ(rig.disk.operations(), operations + 2);
  EXPECT_EQ(rig.disk.used(), used);
}

TEST(LocalJournal, WritesNothingNeedlessly) {
  Rig rig;
  rig.open();
  rig.append({});
  must(rig.journal->seal());
  EXPECT_EQ(must(rig.journal->finalize()), LogIndex{0});
  EXPECT_EQ(rig.disk.files(), Records{});

  rig.append({"a"});
  must(rig.journal->seal());
  std::uint64_t operations = rig.disk.operations();
  must(rig.journal->seal());
  EXPECT_EQ(rig.disk.operations(), operations);

  must(rig.journal->finalize());
  operations = rig.disk.operations();
  rig.open();
  EXPECT_EQ(rig.disk.operations(), operations + 1);  // the folder's sync
}

TEST(LocalJournal, PurgesWholeSegmentsAndNeverReusesAnIndexOrEpoch) {
  Rig rig;
  rig.open();
  rig.append({"a"});
  const LogIndex first_end = must(rig.journal->finalize());
  rig.append({"b"});
  const LogIndex second_end = must(rig.journal->finalize());
  must(rig.journal->purge(second_end - 1));
  const Extent extent = rig.journal->extent();
  EXPECT_EQ(extent.first, first_end + 1);
  EXPECT_EQ(extent.segments, 1);
  EXPECT_EQ(extent.bytes, kEmptyFrameBytes + kRecordOverhead + 1);
  EXPECT_EQ(rig.journal->epoch(), 1);

  EXPECT_EQ(rig.open(), Records{"b"});
  EXPECT_EQ(rig.journal->extent().bytes, extent.bytes);
  EXPECT_EQ(rig.journal->epoch(), 2);
  must(rig.journal->purge(second_end));
  EXPECT_EQ(rig.disk.used(), 0);

  EXPECT_EQ(rig.open(), Records{});
  EXPECT_EQ(rig.journal->epoch(), 3);
  rig.append({"c"});
  rig.open();
  EXPECT_EQ(rig.indexes, std::vector{second_end + 2});
}

TEST(LocalJournal, BoundsRecordsAndSegments) {
  Rig rig;
  rig.open();
  Records batch = {"small", std::string(kMaxRecordBytes + 1, 'x')};
  EXPECT_TRUE(fails_with(rig.journal->append(batch), Code::kLimit, "split the transaction"));
  batch.back().pop_back();
  rig.append(batch);
  rig.append({std::string(16 * kMiB, 'y')});
  EXPECT_EQ(rig.journal->extent().segments, 1);
  rig.append({"next"});
  EXPECT_EQ(rig.journal->extent().segments, 2);
  must(rig.try_open());
  ASSERT_EQ(rig.seen.size(), 4);
  EXPECT_TRUE(rig.seen[1] == batch.back());
}

TEST(LocalJournal, RefusesEveryWriteAfterAFailedSync) {
  Rig rig;
  rig.open();
  rig.append({"a"});
  rig.disk.schedule(Fault::kError, 1);
  EXPECT_TRUE(fails_with(rig.journal->append(Records{"b"}), Code::kIo, "edits_inprogress"));
  const std::uint64_t operations = rig.disk.operations();
  EXPECT_TRUE(fails_with(rig.journal->append(Records{"c"}), Code::kIo, "edits_inprogress"));
  EXPECT_FALSE(rig.journal->seal());
  EXPECT_FALSE(rig.journal->finalize());
  EXPECT_FALSE(rig.journal->purge(LogIndex{9}));
  EXPECT_EQ(rig.disk.operations(), operations);
}

TEST(LocalJournal, StopsAtItsVisitorsError) {
  Rig rig;
  rig.open();
  rig.append({"a", "b"});
  int visits = 0;
  const auto journal = local_journal(rig.disk, "j", rig.random);
  const Status status = journal->replay([&](LogIndex, std::string_view) -> Status {
    ++visits;
    return fail(Code::kInvalid, "not wanted");
  });
  EXPECT_TRUE(fails_with(status, Code::kInvalid, "not wanted"));
  EXPECT_EQ(visits, 1);
  EXPECT_FALSE(journal->append(Records{"c"}));
}

}  // namespace
}  // namespace varve::journal
