#include "journal/segment_writer.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/limits.h"

namespace varve::journal {
namespace {

// Overwriting fill changes no metadata, so its sync is faster than a growing file's. The fill
// grows with the segment, so that a short-lived writer pays little for it.
constexpr std::uint64_t kLeastFill = 16 * kKiB;
constexpr std::uint64_t kMostFill = kMiB;
// For batches this large, writing each byte twice costs more than growing the file.
constexpr std::uint64_t kBulkBytes = 128 * kKiB;

bool out_of_space(const Status& status) { return !status && status.error().code == Code::kNoSpace; }

}  // namespace

Status unrepeatable(Status status) {
  if (out_of_space(status)) status.error().code = Code::kIo;
  return status;
}

Status space_permitting(Status status) {
  if (out_of_space(status)) return {};
  return status;
}

SegmentWriter::SegmentWriter(FileSystem& fs, std::string folder, LogIndex first,
                             std::unique_ptr<File> file)
    : fs_(&fs), folder_(std::move(folder)), first_(first), file_(std::move(file)) {}

Result<SegmentWriter> SegmentWriter::create(FileSystem& fs, std::string folder, LogIndex first,
                                            std::string_view frames, std::string_view header) {
  const std::string path = SegmentName{.first = first}.path_in(folder);
  VARVE_ASSIGN(auto file, fs.open(path, FileSystem::Mode::kCreate));
  SegmentWriter writer(fs, std::move(folder), first, std::move(file));
  const Status written = writer.append(std::string(header).append(frames));
  if (out_of_space(written)) VARVE_TRY(fs.remove(path));
  VARVE_TRY(written);
  VARVE_TRY(unrepeatable(fs.sync_folder(writer.folder_)));
  return writer;
}

Result<SegmentWriter> SegmentWriter::recover(FileSystem& fs, std::string folder, LogIndex first,
                                             std::string_view bytes, const SegmentScan& scan) {
  VARVE_ASSIGN(auto file,
               fs.open(SegmentName{.first = first}.path_in(folder), FileSystem::Mode::kWrite));
  // Pages whose sync failed can be read but count as clean, so syncing again is not enough. Only a
  // copy-on-write file system needs space to write them again.
  const std::string_view doubtful = bytes.substr(0, scan.size).substr(scan.committed_size);
  VARVE_TRY(space_permitting(file->write(scan.committed_size, doubtful)));
  SegmentWriter writer(fs, std::move(folder), first, std::move(file));
  writer.size_ = scan.size;
  VARVE_TRY(writer.trim());
  return writer;
}

Status SegmentWriter::append(std::string_view frames) {
  const Status written = file_->write(size_, frames);
  if (out_of_space(written)) VARVE_TRY(trim());  // whole frames may have fitted
  VARVE_TRY(written);
  const std::uint64_t end = size_ + frames.size();
  if (end > file_size_ && frames.size() < kBulkBytes)
    VARVE_TRY(unrepeatable(fill_from(end, frames.size())));
  VARVE_TRY(unrepeatable(file_->sync()));
  size_ = end;
  file_size_ = std::max(file_size_, end);
  return {};
}

Status SegmentWriter::finalize(LogIndex last) {
  if (file_size_ > size_) VARVE_TRY(trim());
  VARVE_TRY(fs_->rename(SegmentName{.first = first_}.path_in(folder_),
                        SegmentName{.first = first_, .last = last}.path_in(folder_)));
  return unrepeatable(fs_->sync_folder(folder_));
}

Status SegmentWriter::fill_from(std::uint64_t offset, std::uint64_t batch_bytes) {
  // Linux caches a write as one unit, all of which each later sync goes through. So a write of fill
  // is only as large as some batches.
  constexpr std::uint64_t kBatchesPerPiece = 16;
  const std::string piece(
      std::clamp(std::bit_ceil(kBatchesPerPiece * batch_bytes), kLeastFill, kMostFill), kFillByte);
  const std::uint64_t end = offset + std::clamp(offset, kLeastFill, kMostFill);
  Status filled;
  for (; filled && offset < end; offset += piece.size()) {
    filled = file_->write(offset, std::string_view(piece).substr(0, end - offset));
  }
  VARVE_TRY(space_permitting(filled));
  VARVE_ASSIGN(file_size_, file_->size());
  return {};
}

Status SegmentWriter::trim() {
  VARVE_TRY(unrepeatable(file_->truncate(size_)));
  file_size_ = size_;
  return unrepeatable(file_->sync());
}

}  // namespace varve::journal
