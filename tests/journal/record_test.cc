#include "journal/record.h"

#include <gtest/gtest.h>

#include "base/random.h"
#include "journal/segment.h"
#include "support/expect.h"

namespace varve::journal {
namespace {

using namespace std::string_literals;
using test::fails_with;
using test::must;

std::string framed(const Frame& frame) {
  std::string bytes;
  put_frame(bytes, frame);
  return bytes;
}

TEST(Frame, MatchesHadoopsBytes) {
  std::string start;
  put_record(start, {.kind = RecordKind::kStart, .index = LogIndex{1}, .epoch = 9, .key = 9});
  EXPECT_EQ(start, "\x18\0\0\0\x0c\0\0\0\0\0\0\0\x01\x70\x43\xf0\xb7"s);
  EXPECT_EQ(framed({.opcode = kRecordOpcode, .index = LogIndex{1}, .body = "hi"}),
            "\x7e\0\0\0\x0e\0\0\0\0\0\0\0\x01hi\xf6\x02\xb8\x5c"s);
}

TEST(Frame, IsReadOnlyWholeAndInRange) {
  const std::string bytes = framed({.opcode = 3, .index = LogIndex{5}, .body = "body"});
  EXPECT_EQ(read_frame(bytes, LogIndex{5}, LogIndex{5}).value_or(Frame{}).body, "body");
  EXPECT_FALSE(read_frame(bytes, LogIndex{6}, LogIndex{9}));
  EXPECT_FALSE(read_frame(bytes, LogIndex{1}, LogIndex{4}));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(read_frame(bytes.substr(0, size), LogIndex{0}, LogIndex{9})) << size;
  }
}

TEST(Record, KeepsTheBytesOfVersionOne) {
  std::string bytes;
  put_record(bytes, {.index = LogIndex{3}, .epoch = 1, .committed = LogIndex{2}, .key = 0},
             std::string(10, '\0'));
  // The mask is SplitMix64's published sequence for seed 0, least significant byte first.
  const std::string body = "\x01\x01\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0\0"s +
                           "\xaf\xcd\x1d\x7b\x39\xa8\x20\xe2\xf4\x65";
  EXPECT_EQ(bytes, framed({.opcode = kRecordOpcode, .index = LogIndex{3}, .body = body}));
}

TEST(Record, RoundTripsAtEverySize) {
  Random random(1);
  std::string payload;
  std::string unmasked;
  while (payload.size() < 300) {
    const RecordHead head{.index = LogIndex{random.next()},
                          .epoch = random.next(),
                          .committed = LogIndex{random.next()},
                          .key = random.next()};
    std::string bytes;
    put_record(bytes, head, payload);
    EXPECT_EQ(bytes.size(), kRecordOverhead + payload.size());
    const Record record =
        must(read_record(read_frame(bytes, head.index, head.index).value_or(Frame{})));
    record.unmask(unmasked);
    EXPECT_EQ(unmasked, payload);
    EXPECT_EQ(record.head.epoch, head.epoch);
    EXPECT_EQ(record.head.committed, head.committed);
    payload.push_back(static_cast<char>(random.next()));
  }
}

TEST(Record, RefusesWhatThisVersionDoesNotWrite) {
  const auto read = [](std::uint8_t opcode, const std::string& body) {
    return read_record({.opcode = opcode, .index = LogIndex{1}, .body = body});
  };
  const std::string rest(24, '\0');
  EXPECT_TRUE(read(kRecordOpcode, "\x01\x01" + rest));
  EXPECT_TRUE(fails_with(read(kRecordOpcode, "\x02\x01" + rest), Code::kUnsupported, "version 2"));
  EXPECT_TRUE(fails_with(read(kRecordOpcode, "\x01\x03" + rest), Code::kUnsupported, "form"));
  EXPECT_TRUE(fails_with(read(kRecordOpcode, "\x01\x01"), Code::kUnsupported, "form"));
  EXPECT_TRUE(fails_with(read(3, ""), Code::kUnsupported, "opcode 3"));
}

TEST(SegmentName, IsHadoops) {
  for (const std::string text :
       {"edits_inprogress_0000000000000000007", "edits_0000000000000000007-0000000000000000007",
        "edits_0000000000000000007-9223372036854775807"}) {
    const SegmentName name = SegmentName::parse(text).value_or(SegmentName{});
    EXPECT_EQ(name.first, LogIndex{7});
    EXPECT_EQ(name.text(), text);
  }
  for (const char* text :
       {"", "VERSION", "edits_inprogress_7", "edits_inprogress_0000000000000000000",
        "edits_inprogress_0000000000000000007.empty", "edits_inprogress_99999999999999999999999",
        "edits_inprogress_0000000000000000007.epoch=9",
        "edits_0000000000000000007-0000000000000000006"}) {
    EXPECT_FALSE(SegmentName::parse(text)) << text;
    EXPECT_FALSE(PurgeMark::parse(text)) << text;
  }
}

}  // namespace
}  // namespace varve::journal
