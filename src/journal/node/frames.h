#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_system.h"
#include "journal/record.h"

// Reads segment files of any writer, a piece at a time.
namespace varve::journal::node {

// Hadoop 3.4's layout version, and the range of those whose frames have a length and a checksum.
inline constexpr std::int32_t kOwnLayout = -67;
inline constexpr std::int32_t kNewestLayout = -255;
constexpr bool is_framed_layout(std::int32_t layout) {
  return layout <= -56 && layout >= kNewestLayout;
}

inline constexpr std::size_t kHeaderBytes = 8;
std::string segment_header(std::int32_t layout);

// Whether `bytes` are exactly `count` intact frames, numbered from `first`, that may follow
// `header`.
bool is_sound_batch(std::string_view bytes, LogIndex first, std::uint32_t count,
                    std::string_view header);

// All of a frame that was read, as it lies around its body.
std::string_view bytes_of(const Frame& frame);
// Of the frame that `bytes` begin with, if its length is to be believed.
std::size_t claimed_size(std::string_view bytes);

// Where a frame begins.
struct Landmark {
  LogIndex index{};
  std::uint64_t offset = kHeaderBytes;
};

// Enough of a segment's landmarks that a short read leads to any of its frames.
class Landmarks {
 public:
  // In rising order. Most are dropped.
  void offer(Landmark landmark);
  [[nodiscard]] std::optional<Landmark> at_or_before(LogIndex index) const;

 private:
  std::vector<Landmark> kept_;
};

// What it returns is valid until its next call. `file` must outlive it.
class FrameReader {
 public:
  // It reads nothing at or after `end`.
  FrameReader(const File& file, Landmark from, std::uint64_t end)
      : file_(file), place_(from), end_(end) {}

  // The next frame, or nothing where the unbroken run ends.
  Result<std::optional<Frame>> next();
  [[nodiscard]] Landmark place() const { return place_; }

  // These look at what follows the run.
  Result<bool> only_fill_follows();
  // Whether an intact Varve record says that the one due at place() was committed.
  Result<bool> later_record_covers();

 private:
  // At least `size` bytes, unless the end comes first.
  Result<std::string_view> bytes_at(std::uint64_t offset, std::size_t size);
  Result<std::optional<Frame>> frame_at(std::uint64_t offset, LogIndex least, LogIndex most);

  const File& file_;
  Landmark place_;
  std::uint64_t end_;
  std::string window_;
  std::uint64_t window_offset_ = 0;
};

// A file's header and the unbroken run of frames after it.
struct SoundPart {
  std::string header;  // empty if it is bad, and then there is no run
  LogIndex last{};     // one before the first if there is no frame
  std::uint64_t size = 0;
  Landmarks landmarks;
};

// It stops after `through`, since Hadoop leaves fill and torn tails in finalized files.
Result<SoundPart> scan_file(const File& file, LogIndex first, std::optional<LogIndex> through);

}  // namespace varve::journal::node
