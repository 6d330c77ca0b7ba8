#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/file_system.h"
#include "journal/segment.h"
#include "journal/segment_scanner.h"

namespace varve::journal {

// An open segment's file. It takes encoded frames, and does not look into them.
//
// A call that fails with Code::kNoSpace stored no frame and may be tried again. After any other
// failure, drop the writer and recover the file. `fs` must outlive it. Threads: one at a time.
class SegmentWriter {
 public:
  // Durably creates the segment with its header and `frames`, which may be empty.
  static Result<SegmentWriter> create(FileSystem& fs, std::string folder, LogIndex first,
                                      std::string_view frames,
                                      std::string_view header = kSegmentHeader);
  // Takes over what an earlier writer left, given its bytes and their scan: makes the sound part
  // durable and cuts off the rest. Needs no free space.
  static Result<SegmentWriter> recover(FileSystem& fs, std::string folder, LogIndex first,
                                       std::string_view bytes, const SegmentScan& scan);

  // Durable on return: one write and one sync, unless the fill has run out.
  Status append(std::string_view frames);
  // Cuts off the fill and durably gives the file its final name. That ends the writer's use.
  Status finalize(LogIndex last);

  [[nodiscard]] LogIndex first() const { return first_; }
  // Of the header and the frames.
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  SegmentWriter(FileSystem& fs, std::string folder, LogIndex first, std::unique_ptr<File> file);

  Status fill_from(std::uint64_t offset, std::uint64_t batch_bytes);
  // Durably drops all that follows the frames.
  Status trim();

  FileSystem* fs_;
  std::string folder_;
  LogIndex first_;
  std::unique_ptr<File> file_;
  std::uint64_t size_ = 0;
  std::uint64_t file_size_ = 0;
};

// For a step whose failure leaves the disk's state unknown, as a sync's does: turns
// Code::kNoSpace, which promises that nothing was stored, into Code::kIo.
Status unrepeatable(Status status);

// For a step that can be done without on a full disk: turns Code::kNoSpace into success.
Status space_permitting(Status status);

}  // namespace varve::journal
