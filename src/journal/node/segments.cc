#include "journal/node/segments.h"

#include <fmt/core.h>

#include <utility>

#include "base/logging.h"
#include "journal/segment.h"

namespace varve::journal::node {
namespace {

Segment segment_of(const Download& download) {
  const SoundPart& part = download.contents();
  return {.first = download.first(), .last = part.last, .header = part.header, .size = part.size};
}

// The segment that a file with a suffix, such as `.empty`, once was.
std::optional<SegmentName> former_segment(std::string_view name) {
  const std::size_t dot = name.find('.');
  if (dot == std::string_view::npos) return std::nullopt;
  return SegmentName::parse(name.substr(0, dot));
}

}  // namespace

std::string describe_damage(const SoundPart& part) {
  if (part.header.empty()) return "the segment's header is damaged";
  return fmt::format("journal record {} is damaged or missing at offset {}",
                     std::to_underlying(part.last + 1), part.size);
}

Status Segments::start(LogIndex first, std::int32_t layout) {
  close();
  // Removed and not emptied, since a reader may have it open.
  if (const auto old = catalog_.find(first)) VARVE_TRY(retire(*old, ""));
  const Segment segment{
      .first = first, .last = first - 1, .header = segment_header(layout), .size = kHeaderBytes};
  VARVE_ASSIGN(writer_,
               SegmentWriter::create(folder_.fs(), folder_.current(), first, "", segment.header));
  catalog_.put(segment, Landmarks());
  return {};
}

std::optional<LogIndex> Segments::open_first() const {
  if (!writer_) return std::nullopt;
  return writer_->first();
}

Status Segments::append(std::string frames, std::uint32_t count) {
  VARVE_TRY(writer_->append(frames));
  catalog_.extend(writer_->first(), std::move(frames), count);
  return {};
}

void Segments::close() {
  writer_.reset();
  catalog_.drop_cache();
}

Status Segments::finalize(Segment segment) {
  const std::string old_path = path_of(segment);
  VARVE_ASSIGN(const auto file, folder_.fs().open(old_path, FileSystem::Mode::kWrite));
  VARVE_ASSIGN(const std::uint64_t size, file->size());
  if (size > segment.size) {
    VARVE_TRY(unrepeatable(file->truncate(segment.size)));
    VARVE_TRY(unrepeatable(file->sync()));
  }
  const bool accepted = std::exchange(segment.accepted_epoch, std::nullopt).has_value();
  segment.finalized = true;
  VARVE_TRY(folder_.fs().rename(old_path, path_of(segment)));
  VARVE_TRY(folder_.sync(folder_.current()));
  catalog_.put(segment);
  return accepted ? folder_.remove_acceptance(segment.first) : Status();
}

Result<std::optional<Segment>> Segments::verify(LogIndex first) {
  std::optional<Segment> segment = catalog_.find(first);
  if (!segment || segment->damaged) return segment;
  const auto file = folder_.fs().open(path_of(*segment), FileSystem::Mode::kRead);
  if (!file && file.error().code != Code::kNotFound) {
    // Running out of descriptors says nothing about the file or the disk.
    return fail(Code::kUnavailable, file.error().cause, file.error().place);
  }
  Result<SoundPart> part = file ? scan_file(**file, first, segment->last)
                                : Result<SoundPart>(std::unexpect, file.error());
  if (part && !segment->header.empty() && part->header != segment->header) part->header.clear();
  if (!part || part->header.empty() || part->last != segment->last) {
    VARVE_TRY(set_aside_damaged(*segment, part ? describe_damage(*part) : part.error().cause));
    return catalog_.find(first);
  }
  segment->header = part->header;
  segment->size = part->size;
  catalog_.put(*segment, std::move(part->landmarks));
  return segment;
}

Status Segments::set_aside_if_empty(const Segment& segment) {
  return segment.is_empty() ? retire(segment, ".empty") : Status();
}

Status Segments::accept(Segment segment, std::uint64_t epoch) {
  VARVE_TRY(folder_.write_acceptance(segment.first, {.last = segment.last, .epoch = epoch}));
  segment.accepted_epoch = epoch;
  catalog_.put(segment);
  return {};
}

// Writing the acceptance is the step that counts: after it, load() finishes the rest.
Status Segments::accept(Download& download, std::uint64_t epoch) {
  Segment segment = segment_of(download);
  segment.accepted_epoch = epoch;
  const std::optional<Segment> old = catalog_.find(segment.first);
  const std::string staged = staged_path(segment.first, epoch);
  VARVE_TRY(download.move_to(staged));
  VARVE_TRY(folder_.sync(folder_.current()));
  const Status written =
      folder_.write_acceptance(segment.first, {.last = segment.last, .epoch = epoch});
  if (!written && written.error().code == Code::kNoSpace) VARVE_TRY(folder_.remove_file(staged));
  VARVE_TRY(written);
  VARVE_TRY(unrepeatable(folder_.fs().rename(staged, path_of(segment))));
  VARVE_TRY(folder_.sync(folder_.current()));
  catalog_.put(segment, download.contents().landmarks);
  return clear_replaced(old, segment);
}

Status Segments::install(Download& download) {
  Segment segment = segment_of(download);
  segment.finalized = true;
  const std::optional<Segment> old = catalog_.find(segment.first);
  VARVE_TRY(download.move_to(path_of(segment)));
  VARVE_TRY(folder_.sync(folder_.current()));
  catalog_.put(segment, download.contents().landmarks);
  return clear_replaced(old, segment);
}

Status Segments::purge(LogIndex keep_from) {
  if (keep_from > purged_ + 1) VARVE_TRY(space_permitting(mark_purged(keep_from - 1)));
  const std::vector<Segment> segments = catalog_.all();
  for (const Segment& segment : segments) {
    // The newest may hold acknowledged records that no finalized segment has.
    if (!segment.finalized && (&segment == &segments.back() || segment.first == open_first())) {
      continue;
    }
    if ((segment.finalized ? segment.last : segment.first) < keep_from) {
      VARVE_TRY(retire(segment, ""));
    } else if (!segment.finalized && !segment.damaged) {
      VARVE_TRY(retire(segment, ".stale"));
    }
  }
  VARVE_ASSIGN(const auto names, folder_.fs().list(folder_.current()));
  for (const std::string& name : names) {
    const std::optional<SegmentName> former = former_segment(name);
    if (former && former->last.value_or(former->first) < keep_from &&
        !name.ends_with(kDamagedSuffix)) {
      VARVE_TRY(folder_.remove_file(folder_.current() + "/" + name));
    }
  }
  return {};
}

Status Segments::discard(LogIndex from) {
  close();
  const std::vector<Segment> segments = catalog_.all();
  for (auto segment = segments.rbegin(); segment != segments.rend(); ++segment) {
    if (segment->first >= from) VARVE_TRY(retire(*segment, ".trash"));
  }
  return purged_ >= from ? mark_purged(from - 1) : Status();
}

std::string Segments::path_of(const Segment& segment) const {
  return folder_.current() + "/" + segment.file_name();
}

// The new name is what makes the node abstain, after a restart too.
Status Segments::set_aside_damaged(Segment segment, std::string_view cause) {
  if (segment.first == open_first()) close();
  const std::string old_path = path_of(segment);
  report(Severity::kError,
         fmt::format("{}: {}; it is set aside until another node's copy replaces it", old_path,
                     cause));
  segment.damaged = true;
  if (!segment.finalized) segment.last = segment.first - 1;
  catalog_.put(segment, Landmarks());
  return rename_or_create(old_path, path_of(segment));
}

Status Segments::rename_or_create(const std::string& from, const std::string& to) {
  const Status renamed = folder_.fs().rename(from, to);
  if (!renamed && renamed.error().code == Code::kNotFound) {
    VARVE_TRY(folder_.fs().open(to, FileSystem::Mode::kCreate));
  } else {
    VARVE_TRY(renamed);
  }
  return folder_.sync(folder_.current());
}

Status Segments::retire(const Segment& segment, std::string_view suffix) {
  if (segment.first == open_first()) close();
  // An acceptance without its segment would look like damage.
  if (segment.accepted_epoch) VARVE_TRY(folder_.remove_acceptance(segment.first));
  const std::string path = path_of(segment);
  const Status gone = suffix.empty() ? folder_.fs().remove(path)
                                     : folder_.fs().rename(path, path + std::string(suffix));
  if (!gone && gone.error().code != Code::kNotFound) return unrepeatable(gone);
  catalog_.erase(segment.first);
  return folder_.sync(folder_.current());
}

Status Segments::clear_replaced(const std::optional<Segment>& old, const Segment& replacement) {
  if (!old || old->file_name() == replacement.file_name()) return {};
  if (old->accepted_epoch && replacement.finalized)
    VARVE_TRY(folder_.remove_acceptance(old->first));
  VARVE_TRY(folder_.remove_file(path_of(*old)));
  return folder_.sync(folder_.current());
}

Status Segments::mark_purged(LogIndex through) {
  const std::string old_path = PurgeMark{.through = purged_}.path_in(folder_.current());
  const std::string path = PurgeMark{.through = through}.path_in(folder_.current());
  purged_ = through;
  return rename_or_create(old_path, path);
}

std::string Segments::staged_path(LogIndex first, std::uint64_t epoch) const {
  return fmt::format("{}.epoch={}", SegmentName{.first = first}.path_in(folder_.current()), epoch);
}

}  // namespace varve::journal::node
