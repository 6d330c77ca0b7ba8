#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "journal/journal.h"

// Varve's records, each in one of HDFS's edit-log frames. docs/journal.md has the bytes.
namespace varve::journal {

constexpr LogIndex operator+(LogIndex index, std::uint64_t n) {
  return LogIndex{std::to_underlying(index) + n};
}
constexpr LogIndex operator-(LogIndex index, std::uint64_t n) {
  return LogIndex{std::to_underlying(index) - n};
}

inline constexpr std::uint8_t kStartOpcode = 0x18;   // HDFS's START_LOG_SEGMENT
inline constexpr std::uint8_t kRecordOpcode = 0x7e;  // one that HDFS does not use
inline constexpr std::size_t kEmptyFrameBytes = 17;
inline constexpr std::size_t kMaxFrameBytes = 50 * kMiB;

// All that a journal node knows of a record. It points into the bytes that it was read from.
struct Frame {
  std::uint8_t opcode = 0;
  LogIndex index{};
  std::string_view body;

  [[nodiscard]] std::size_t size() const { return kEmptyFrameBytes + body.size(); }
};

void put_frame(std::string& out, const Frame& frame);

// The frame that `bytes` begin with, if it is whole, has an index from `least` to `most`, and
// passes its checksum. The checksum comes last, so trying a wrong place costs little.
std::optional<Frame> read_frame(std::string_view bytes, LogIndex least, LogIndex most);

enum class RecordKind : std::uint8_t {
  kStart = 0,  // begins a segment; it has only an index, so every writer's is the same
  kData = 1,
  kSeal = 2,  // exists to carry `committed`, and in a quorum its writer's note
};

struct RecordHead {
  RecordKind kind = RecordKind::kData;
  LogIndex index{};
  std::uint64_t epoch = 0;
  LogIndex committed{};  // the writer knew every record through this one to be durable
  // Masks the payload, so that users cannot store bytes that look like a frame. They must not be
  // able to predict it.
  std::uint64_t key = 0;
};

struct Record {
  RecordHead head;
  std::string_view masked;

  // Replaces `out` with the payload.
  void unmask(std::string& out) const;
};

// What put_record adds to a payload, at most.
inline constexpr std::size_t kRecordOverhead = kEmptyFrameBytes + 26;

void put_record(std::string& out, const RecordHead& head, std::string_view payload = {});

// Fails with Code::kUnsupported, and no place, for a frame that this version would not write.
Result<Record> read_record(const Frame& frame);

}  // namespace varve::journal
