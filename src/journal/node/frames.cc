#include "journal/node/frames.h"

#include <algorithm>
#include <iterator>

#include "base/bytes.h"
#include "base/limits.h"
#include "journal/segment.h"

namespace varve::journal::node {
namespace {

constexpr std::size_t kWindowBytes = 64 * kKiB;
constexpr std::uint64_t kLandmarkSpacing = 128 * kKiB;
constexpr std::size_t kIndexOffset = 5;

bool is_header(std::string_view bytes) {
  const auto layout = ByteReader(bytes).big_endian<std::int32_t>();
  return is_framed_layout(layout) && bytes == segment_header(layout);
}

// A header has no checksum, but Varve's records tell what theirs should be.
bool may_follow(std::string_view header, const Frame& frame) {
  return header == kSegmentHeader || frame.opcode != kRecordOpcode ||
         header == segment_header(kOwnLayout) || !read_record(frame);
}

// Hadoop ends a log at this opcode, whatever follows.
bool begins_with_fill(std::string_view bytes) { return bytes.starts_with(kFillByte); }

}  // namespace

std::string segment_header(std::int32_t layout) {
  std::string header;
  put_big_endian(header, layout);
  put_big_endian(header, std::int32_t{0});
  return header;
}

bool is_sound_batch(std::string_view bytes, LogIndex first, std::uint32_t count,
                    std::string_view header) {
  for (LogIndex index = first; index < first + count; index = index + 1) {
    const std::optional<Frame> frame = read_frame(bytes, index, index);
    if (!frame || begins_with_fill(bytes) || !may_follow(header, *frame)) return false;
    bytes.remove_prefix(frame->size());
  }
  return bytes.empty();
}

std::string_view bytes_of(const Frame& frame) {
  return {frame.body.data() - kIndexOffset - sizeof(LogIndex), frame.size()};
}

std::size_t claimed_size(std::string_view bytes) {
  ByteReader reader(bytes);
  reader.byte();
  // The length counts itself, but neither the opcode nor the checksum.
  return 1 + std::size_t{reader.big_endian<std::uint32_t>()} + sizeof(std::uint32_t);
}

void Landmarks::offer(Landmark landmark) {
  const std::uint64_t previous = kept_.empty() ? 0 : kept_.back().offset;
  if (landmark.offset >= previous + kLandmarkSpacing) kept_.push_back(landmark);
}

std::optional<Landmark> Landmarks::at_or_before(LogIndex index) const {
  const auto after = std::ranges::upper_bound(kept_, index, {}, &Landmark::index);
  if (after == kept_.begin()) return std::nullopt;
  return *std::prev(after);
}

Result<std::optional<Frame>> FrameReader::next() {
  VARVE_ASSIGN(const auto frame, frame_at(place_.offset, place_.index, place_.index));
  if (frame) place_ = {.index = place_.index + 1, .offset = place_.offset + frame->size()};
  return frame;
}

Result<bool> FrameReader::only_fill_follows() {
  for (std::uint64_t offset = place_.offset;;) {
    VARVE_ASSIGN(const std::string_view bytes, bytes_at(offset, 1));
    if (bytes.empty()) return true;
    // Fill that never reached the disk reads as zeros.
    if (!std::ranges::all_of(bytes, [](char c) { return c == kFillByte || c == 0; })) return false;
    offset += bytes.size();
  }
}

Result<bool> FrameReader::later_record_covers() {
  const LogIndex most = place_.index + (end_ / kEmptyFrameBytes);
  for (std::uint64_t offset = place_.offset;;) {
    VARVE_ASSIGN(const std::string_view bytes, bytes_at(offset, 1));
    if (bytes.empty()) return false;
    const std::size_t found = bytes.find(static_cast<char>(kRecordOpcode));
    offset += std::min(found, bytes.size());
    if (found == std::string_view::npos) continue;
    VARVE_ASSIGN(const auto frame, frame_at(offset, place_.index, most));
    offset += frame ? frame->size() : 1;
    if (!frame) continue;
    const Result<Record> record = read_record(*frame);
    if (record && record->head.committed >= place_.index) return true;
  }
}

Result<std::string_view> FrameReader::bytes_at(std::uint64_t offset, std::size_t size) {
  if (offset >= end_) return std::string_view();
  size = std::min(size, end_ - offset);
  if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
    VARVE_ASSIGN(window_,
                 file_.read(offset, std::min(std::max(size, kWindowBytes), end_ - offset)));
    window_offset_ = offset;
  }
  return std::string_view(window_).substr(offset - window_offset_);
}

Result<std::optional<Frame>> FrameReader::frame_at(std::uint64_t offset, LogIndex least,
                                                   LogIndex most) {
  VARVE_ASSIGN(std::string_view bytes, bytes_at(offset, kEmptyFrameBytes));
  ByteReader head(bytes);
  head.bytes(kIndexOffset);
  const std::size_t size = claimed_size(bytes);
  const LogIndex index{head.big_endian<std::uint64_t>()};
  if (!head.ok() || begins_with_fill(bytes) || index < least || index > most ||
      size > std::min(kMaxFrameBytes, end_ - offset)) {
    return std::nullopt;
  }
  VARVE_ASSIGN(bytes, bytes_at(offset, size));
  return read_frame(bytes, least, most);
}

Result<SoundPart> scan_file(const File& file, LogIndex first, std::optional<LogIndex> through) {
  SoundPart nothing{.last = first - 1};
  SoundPart part;
  VARVE_ASSIGN(part.header, file.read(0, kHeaderBytes));
  if (!is_header(part.header)) return nothing;
  VARVE_ASSIGN(const std::uint64_t end, file.size());
  FrameReader reader(file, {.index = first}, end);
  while (!through || reader.place().index <= *through) {
    const Landmark place = reader.place();
    VARVE_ASSIGN(const auto frame, reader.next());
    if (!frame) break;
    if (!may_follow(part.header, *frame)) return nothing;
    part.landmarks.offer(place);
  }
  part.last = reader.place().index - 1;
  part.size = reader.place().offset;
  return part;
}

}  // namespace varve::journal::node
