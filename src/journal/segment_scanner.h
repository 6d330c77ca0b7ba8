#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "journal/record.h"
#include "journal/segment.h"

// Reads a segment's bytes, wherever they came from. No I/O.
namespace varve::journal {

// Walks the frames of a segment, without looking into them. `bytes` must outlive it.
class FrameScanner {
 public:
  FrameScanner(std::string_view bytes, LogIndex first);

  // The next frame, or nothing where the unbroken run from the header ends.
  std::optional<Frame> next();
  // Once next() has ended: each intact record that lies further on, then nothing.
  std::optional<Frame> next_past_gap();

  // Where the run has reached, and the index due there. A bad header ends it at offset 0.
  [[nodiscard]] std::size_t offset() const { return offset_; }
  [[nodiscard]] LogIndex index() const { return index_; }

 private:
  std::string_view bytes_;
  std::size_t offset_;
  LogIndex index_;
  std::size_t searched_ = 0;
};

// The sound part of a segment: its header and the unbroken run of records after it.
struct SegmentScan {
  LogIndex last{};          // one before the segment's first if it has no record
  std::uint64_t epoch = 0;  // the highest that a record carries
  std::size_t size = 0;
  std::size_t committed_size = 0;  // of the part that is known to have been synced
  std::string_view torn_tail;      // what follows the sound part, without trailing fill
};

using RecordVisitor = std::function<Status(const Record&)>;

// Checks a segment, and shows `visit`, if given, each sound record on the way. Fails with
// Code::kDamaged if a finalized segment holds anything but exactly its records, or if a bad record
// was committed according to a later one. Errors name `path` and an offset.
Result<SegmentScan> scan_segment(std::string_view bytes, const SegmentName& name,
                                 const std::string& path, const RecordVisitor& visit = {});

}  // namespace varve::journal
