#include "journal/segment_scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace varve::journal {
namespace {

std::unexpected<Error> damaged_at(const std::string& path, std::size_t offset,
                                  std::string_view cause) {
  return fail(Code::kDamaged, fmt::format("{} at offset {}", cause, offset), path,
              "restore the folder from a backup");
}

std::unexpected<Error> bad_record(const std::string& path, const FrameScanner& scanner) {
  if (scanner.offset() == 0) return damaged_at(path, 0, "the segment's header is damaged");
  return damaged_at(path, scanner.offset(),
                    fmt::format("committed journal record {} is damaged or missing",
                                std::to_underlying(scanner.index())));
}

Result<Record> read_record_in(const std::string& path, const Frame& frame) {
  Result<Record> record = read_record(frame);
  if (!record) record.error().place = path;
  return record;
}

// Unsynced sectors land in any order, so intact records after a bad one prove nothing unless they
// were written after it was synced.
Status check_uncommitted(FrameScanner& scanner, const std::string& path) {
  while (const std::optional<Frame> frame = scanner.next_past_gap()) {
    VARVE_ASSIGN(const Record record, read_record_in(path, *frame));
    if (record.head.committed >= scanner.index()) return bad_record(path, scanner);
  }
  return {};
}

// Fill that never reached the disk reads as zeros.
std::string_view without_fill(std::string_view bytes) {
  while (bytes.ends_with(kFillByte) || bytes.ends_with('\0')) bytes.remove_suffix(1);
  return bytes;
}

}  // namespace

FrameScanner::FrameScanner(std::string_view bytes, LogIndex first)
    : bytes_(bytes),
      offset_(bytes.starts_with(kSegmentHeader) ? kSegmentHeader.size() : 0),
      index_(first) {}

std::optional<Frame> FrameScanner::next() {
  if (offset_ == 0) return std::nullopt;
  const std::optional<Frame> frame = read_frame(bytes_.substr(offset_), index_, index_);
  if (frame) {
    offset_ += frame->size();
    index_ = index_ + 1;
  }
  return frame;
}

std::optional<Frame> FrameScanner::next_past_gap() {
  const LogIndex most = index_ + (bytes_.size() / kEmptyFrameBytes);
  searched_ = std::max(searched_, offset_);
  while ((searched_ = bytes_.find(kRecordOpcode, searched_)) != std::string_view::npos) {
    const std::optional<Frame> frame = read_frame(bytes_.substr(searched_), index_, most);
    searched_ += frame ? frame->size() : 1;
    if (frame) return frame;
  }
  return std::nullopt;
}

Result<SegmentScan> scan_segment(std::string_view bytes, const SegmentName& name,
                                 const std::string& path, const RecordVisitor& visit) {
  SegmentScan scan;
  FrameScanner scanner(bytes, name.first);
  while (!name.last || scanner.index() <= *name.last) {
    const std::size_t offset = scanner.offset();
    const std::optional<Frame> frame = scanner.next();
    if (!frame) break;
    VARVE_ASSIGN(const Record record, read_record_in(path, *frame));
    if (record.head.kind != RecordKind::kStart && record.head.committed + 1 == frame->index) {
      scan.committed_size = offset;
    }
    scan.epoch = std::max(scan.epoch, record.head.epoch);
    if (visit) VARVE_TRY(visit(record));
  }
  scan.last = scanner.index() - 1;
  scan.size = scanner.offset();

  if (!name.last) {
    VARVE_TRY(check_uncommitted(scanner, path));
    scan.torn_tail = without_fill(bytes.substr(scan.size));
  } else if (scan.last != *name.last) {
    return bad_record(path, scanner);
  } else if (scan.size != bytes.size()) {
    return damaged_at(path, scan.size, "stray bytes follow the segment's last record");
  }
  return scan;
}

}  // namespace varve::journal
