// Journal segments, as a writer and as a journal node read them.
#include <gtest/gtest.h>

#include "base/bytes.h"
#include "fuzz/target.h"
#include "journal/node/frames.h"
#include "journal/segment_scanner.h"
#include "support/expect.h"
#include "support/simulated_disk.h"

namespace varve::fuzz {
namespace {

using journal::LogIndex;

constexpr LogIndex kFirstIndex{5};

// A fuzzer cannot guess checksums. So a message that begins with F is an opcode, an index and a
// body, which get a sound frame, and any other is the file's own bytes.
std::string segment_of(std::string_view input) {
  std::string bytes;
  for (const std::string_view message : split_messages(input)) {
    if (!message.starts_with('F')) {
      bytes += message;
      continue;
    }
    ByteReader in(message.substr(1));
    journal::put_frame(bytes, {in.byte(), LogIndex{in.varint()}, in.rest()});
  }
  return bytes;
}

bool run_segment(std::string_view input) {
  const std::string bytes = segment_of(input);
  test::SimulatedDisk disk;
  const auto file = test::must(disk.open("segment", FileSystem::Mode::kCreate));
  test::must(file->write(0, bytes));
  const auto sound = test::must(journal::node::scan_file(*file, kFirstIndex, std::nullopt));
  journal::node::FrameReader rest(*file, {sound.last + 1, sound.size}, bytes.size());
  test::must(rest.only_fill_follows());
  test::must(rest.later_record_covers());

  const auto unmask = [](const journal::Record& record) {
    std::string payload;
    record.unmask(payload);
    EXPECT_EQ(payload.size(), record.masked.size());
    return Status();
  };
  const auto scan = journal::scan_segment(bytes, {kFirstIndex}, "segment", unmask);
  if (!scan) return false;
  EXPECT_LE(scan->committed_size, scan->size);
  EXPECT_LE(scan->size + scan->torn_tail.size(), bytes.size());
  if (scan->last < kFirstIndex) return false;
  EXPECT_EQ(sound.last, scan->last);
  EXPECT_EQ(sound.size, scan->size);
  // Recovery cuts the file to its sound part, and finalizes that.
  const journal::SegmentName finalized{kFirstIndex, scan->last};
  test::must(journal::scan_segment(bytes.substr(0, scan->size), finalized, "segment"));
  return true;
}

std::string record_message(const journal::RecordHead& head, std::string_view payload = {}) {
  std::string bytes;
  journal::put_record(bytes, head, payload);
  const journal::Frame frame = journal::read_frame(bytes, head.index, head.index).value();
  std::string message = "F";
  put_byte(message, frame.opcode);
  put_varint(message, std::to_underlying(frame.index));
  return message.append(frame.body);
}

Inputs segment_seeds() {
  using journal::RecordKind;
  const std::string header(journal::kSegmentHeader);
  const std::string start = record_message({RecordKind::kStart, kFirstIndex});
  const std::string data =
      record_message({RecordKind::kData, kFirstIndex + 1, 2, kFirstIndex, 77}, "a payload");
  const std::string seal = record_message({RecordKind::kSeal, kFirstIndex + 2, 2, kFirstIndex + 1});
  return {join_messages({header, start, data, seal}),
          join_messages({header, start, data, "torn", std::string(40, journal::kFillByte)}),
          join_messages({header, start, "lost", seal})};
}

}  // namespace

const Target kSegment = {"segment", run_segment, segment_seeds};

}  // namespace varve::fuzz
