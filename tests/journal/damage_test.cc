#include "journal/fixture.h"
#include "journal/record.h"
#include "journal/segment.h"

namespace varve::journal {
namespace {

using test::fails_with;
using test::must;

constexpr const char* kOpenSegment = "j/edits_inprogress_0000000000000000001";

std::size_t sound_size(const Rig& rig) {
  return kSegmentHeader.size() + rig.journal->extent().bytes;
}

void expect_each_flip_named(Rig& rig, const std::string& path, std::size_t bytes) {
  const Records written = {"one", "two", "three", "four"};
  for (std::uint64_t bit = 0; bit < bytes * 8; ++bit) {
    rig.disk.flip_bit(path, bit);
    ASSERT_TRUE(fails_with(rig.try_open(), Code::kDamaged, path)) << "bit " << bit;
    ASSERT_TRUE(std::ranges::equal(rig.seen, std::span(written).first(rig.seen.size())));
    rig.disk.flip_bit(path, bit);
  }
}

TEST(Damage, EveryFlippedBitOfAFinalizedSegmentIsNamed) {
  Rig rig;
  rig.open();
  rig.append({"one", "two"});
  must(rig.journal->seal());
  must(rig.journal->finalize());
  rig.append({"three", "four"});
  must(rig.journal->finalize());
  for (const std::string& path : rig.disk.files()) {
    expect_each_flip_named(rig, path, rig.contents(path).size());
  }
  EXPECT_EQ(rig.open().size(), 4);
}

TEST(Damage, EveryFlippedBitThatALaterRecordCoversIsNamed) {
  for (const bool by_seal : {true, false}) {
    Rig rig;
    rig.open();
    rig.append({"one"});
    rig.append({"two", "three"});
    const std::size_t covered = sound_size(rig);
    must(by_seal ? rig.journal->seal() : rig.journal->append(Records{"four"}));
    expect_each_flip_named(rig, kOpenSegment, covered);
    EXPECT_EQ(rig.open().size(), by_seal ? 3 : 4);  // refusing to open destroyed nothing
  }
}

TEST(Damage, EveryFlippedBitOfTheLastBatchStartsATornTail) {
  const std::size_t record_size = kRecordOverhead + 3;
  for (std::uint64_t bit = 0; bit < 2 * record_size * 8; ++bit) {
    Rig rig;
    rig.open();
    rig.append({"one"});
    const std::size_t start = sound_size(rig);
    rig.append({"two", "six"});
    rig.disk.flip_bit(kOpenSegment, (start * 8) + bit);
    const std::string before = rig.contents(kOpenSegment);

    const std::string warning = log_of([&] { rig.open(); });
    const bool in_first = bit < record_size * 8;
    ASSERT_EQ(rig.seen, in_first ? Records{"one"} : (Records{"one", "two"})) << "bit " << bit;
    ASSERT_TRUE(warning.contains(kOpenSegment) && warning.contains("j/torn-tail")) << warning;
    const std::string copy = rig.contents("j/torn-tail");
    ASSERT_GE(copy.size(), record_size - 4);  // a checksum may end in what looks like fill
    ASSERT_TRUE(before.substr(in_first ? start : start + record_size).starts_with(copy));
    ASSERT_EQ(log_of([&] { rig.open(); }), "");
  }
}

TEST(Damage, FillIsNoTornTail) {
  Rig rig;
  rig.open();
  rig.append({"one"});
  EXPECT_EQ(log_of([&] { rig.open(); }), "");
  EXPECT_EQ(rig.seen, Records{"one"});
}

TEST(Damage, WhatReplayHasShownIsNeverTakenForATornTail) {
  Rig rig;
  rig.open();
  rig.append({"one"});
  rig.open();
  const std::string path = rig.disk.files().front();
  expect_each_flip_named(rig, path, rig.contents(path).size());
}

TEST(Damage, UsersBytesCannotPoseAsARecord) {
  std::string forged;
  put_record(forged, {.kind = RecordKind::kSeal, .index = LogIndex{4}, .committed = LogIndex{3}});
  for (const bool masked : {true, false}) {
    Rig rig;
    rig.open();
    rig.append({"one"});
    const std::size_t start = sound_size(rig);
    rig.append({forged});
    if (!masked) {
      rig.overwrite(kOpenSegment, rig.contents(kOpenSegment).substr(0, start + 30) + forged);
    }
    rig.disk.flip_bit(kOpenSegment, start * 8);
    Status status;
    log_of([&] { status = rig.try_open(); });
    // Stored as they are, the same bytes would make the torn tail look like damage.
    EXPECT_EQ(status.has_value(), masked);
  }
}

TEST(Damage, AFinalizedSegmentOfAnyOtherLengthIsNamed) {
  Rig rig;
  rig.open();
  rig.append({"one", "two"});
  must(rig.journal->finalize());
  const std::string path = rig.disk.files().front();
  const std::string whole = rig.contents(path);
  for (std::size_t size = 0; size <= whole.size() + 1; ++size) {
    rig.overwrite(path, (whole + kFillByte).substr(0, size));
    EXPECT_EQ(fails_with(rig.try_open(), Code::kDamaged, path), size != whole.size()) << size;
  }
}

TEST(Damage, AMissingOrMisplacedSegmentIsNamed) {
  Rig rig;
  rig.open();
  for (const char* record : {"one", "two", "three"}) {
    rig.append({record});
    must(rig.journal->finalize());
  }
  const Records paths = rig.disk.files();
  const auto expect_damage = [&](const std::string& from, const std::string& to, const char* text) {
    must(rig.disk.rename(from, to));
    EXPECT_TRUE(fails_with(rig.try_open(), Code::kDamaged, text));
    must(rig.disk.rename(to, from));
  };
  expect_damage(paths[0], "j/other", "records 1 to 2 are missing");
  expect_damage(paths[1], "j/other", "records 3 to 4 are missing");
  expect_damage(paths[0], kOpenSegment, "is not finalized");
  expect_damage(paths[1], "j/edits_0000000000000000002-0000000000000000004", "overlaps");
  rig.overwrite(paths[2], rig.contents(paths[1]));
  EXPECT_TRUE(fails_with(rig.try_open(), Code::kDamaged, paths[2]));
}

TEST(Damage, ANewerFormatIsRefusedAndLeftAlone) {
  Rig rig;
  std::string bytes(kSegmentHeader);
  put_record(bytes, {.kind = RecordKind::kStart, .index = LogIndex{1}});
  put_frame(bytes, {.opcode = kRecordOpcode, .index = LogIndex{2}, .body = "\x02 and more"});
  rig.overwrite(kOpenSegment, bytes);
  EXPECT_TRUE(fails_with(rig.try_open(), Code::kUnsupported, kOpenSegment));
  EXPECT_EQ(rig.contents(kOpenSegment), bytes);
}

}  // namespace
}  // namespace varve::journal
