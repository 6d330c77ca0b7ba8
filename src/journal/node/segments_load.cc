#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/limits.h"
#include "base/logging.h"
#include "journal/node/segments.h"
#include "journal/segment.h"

namespace varve::journal::node {
namespace {

constexpr std::size_t kRewriteBytes = 256 * kKiB;
constexpr std::size_t kTornBytesKept = kMiB;

std::optional<Segment> segment_named(std::string_view name) {
  const bool damaged = name.ends_with(kDamagedSuffix);
  if (damaged) name.remove_suffix(kDamagedSuffix.size());
  const std::optional<SegmentName> parsed = SegmentName::parse(name);
  if (!parsed) return std::nullopt;
  return Segment{.first = parsed->first,
                 .last = parsed->last.value_or(parsed->first - 1),
                 .finalized = parsed->last.has_value(),
                 .damaged = damaged};
}

// Of two files that begin at one index, the one that replaced the other ranks higher.
auto rank_of(const Segment& segment) { return std::pair(segment.finalized, !segment.damaged); }

// Pages whose sync failed can be read but count as clean, so syncing again is not enough.
Status rewrite(File& file, std::uint64_t from, std::uint64_t end) {
  for (; from < end; from += kRewriteBytes) {
    VARVE_ASSIGN(const std::string bytes, file.read(from, std::min(kRewriteBytes, end - from)));
    VARVE_TRY(space_permitting(file.write(from, bytes)));
  }
  return {};
}

}  // namespace

class Segments::Loader {
 public:
  Loader(Segments& segments, std::optional<Progress> held, std::int64_t committed)
      : segments_(segments), folder_(segments.folder_), held_(held), committed_(committed) {}

  Status run() {
    VARVE_TRY(read_acceptances());
    VARVE_TRY(read_names());
    const LogIndex newest = found_.empty() ? LogIndex{} : found_.rbegin()->first;
    for (auto& [first, segment] : found_) {
      if (!segment.finalized && acceptances_.contains(first)) {
        segment.accepted_epoch = acceptances_.at(first).value_or(Acceptance{}).epoch;
      }
      segments_.catalog_.put(segment);
      if (!segment.finalized && !segment.damaged) VARVE_TRY(examine(segment));
    }
    return account_for_missing(newest);
  }

 private:
  Status read_acceptances() {
    VARVE_ASSIGN(const auto names, folder_.fs().list(folder_.paxos()));
    for (const std::string& name : names) {
      const std::int64_t number = stored_number(name).value_or(0);
      if (number <= 0 || std::to_string(number) != name) continue;
      const LogIndex first{static_cast<std::uint64_t>(number)};
      Result<Acceptance> acceptance = folder_.read_acceptance(first);
      if (acceptance) {
        const Status moved = folder_.fs().rename(segments_.staged_path(first, acceptance->epoch),
                                                 segments_.path_of({.first = first}));
        if (moved) VARVE_TRY(folder_.sync(folder_.current()));
        if (!moved && moved.error().code != Code::kNotFound) return moved;
      } else if (acceptance.error().code != Code::kDamaged) {
        return std::unexpected(acceptance.error());
      }
      acceptances_.emplace(first, std::move(acceptance));
    }
    return {};
  }

  Status read_names() {
    VARVE_ASSIGN(names_, folder_.fs().list(folder_.current()));
    for (const std::string& name : names_) {
      if (const auto mark = PurgeMark::parse(name)) segments_.purged_ = mark->through;
      if (name.starts_with("edits_inprogress_") && name.contains(".epoch=")) {
        VARVE_TRY(folder_.remove_file(folder_.current() + "/" + name));
      }
      std::optional<Segment> segment = segment_named(name);
      if (!segment) continue;
      const auto [place, added] = found_.emplace(segment->first, *segment);
      if (added) continue;
      if (rank_of(*segment) > rank_of(place->second)) std::swap(*segment, place->second);
      const std::string path = segments_.path_of(*segment);
      VARVE_TRY(folder_.fs().rename(path, path + ".stale"));
      VARVE_TRY(folder_.sync(folder_.current()));
    }
    return {};
  }

  Status examine(Segment segment) {
    VARVE_ASSIGN(const auto file,
                 folder_.fs().open(segments_.path_of(segment), FileSystem::Mode::kWrite));
    VARVE_ASSIGN(const std::uint64_t size, file->size());
    VARVE_ASSIGN(SoundPart part, scan_file(*file, segment.first, std::nullopt));
    FrameReader rest(*file, {.index = part.last + 1, .offset = std::max(part.size, kHeaderBytes)},
                     size);
    VARVE_ASSIGN(const bool clean, rest.only_fill_follows());
    VARVE_ASSIGN(const auto damage, find_damage(segment.first, part, rest, clean));
    if (damage) return segments_.set_aside_damaged(segment, *damage);

    segment.last = part.last;
    segment.header = part.header;
    segment.size = part.size;
    if (segment.is_empty()) return segments_.set_aside_if_empty(segment);
    if (!clean) set_aside_torn_tail(segment, *file, size);
    if (!segment.accepted_epoch && held_through(segment.first) < part.last) {
      const auto synced = part.landmarks.at_or_before(held_through(segment.first) + 1);
      VARVE_TRY(rewrite(*file, synced.value_or(Landmark{}).offset, part.size));
    }
    if (size > part.size) VARVE_TRY(file->truncate(part.size));
    VARVE_TRY(file->sync());
    segments_.catalog_.put(segment, std::move(part.landmarks));
    return {};
  }

  // Nothing if the sound part may be all that this node acknowledged.
  Result<std::optional<std::string>> find_damage(LogIndex first, const SoundPart& part,
                                                 FrameReader& rest, bool clean) const {
    if (const auto accepted = acceptances_.find(first); accepted != acceptances_.end()) {
      if (!accepted->second) return accepted->second.error().cause;
      if (accepted->second->last == part.last) return std::nullopt;
      if (accepted->second->last < part.last)
        return "it is longer than the recovery that it accepted";
      return describe_damage(part);
    }
    if (held_through(first) > part.last) return describe_damage(part);
    // A node that lags ends cleanly, short of what it knows to be committed.
    if (clean) return std::nullopt;
    // A header is synced before anything is written after it.
    if (part.header.empty() || std::cmp_greater(committed_, std::to_underlying(part.last))) {
      return describe_damage(part);
    }
    VARVE_ASSIGN(const bool covered, rest.later_record_covers());
    if (covered) return describe_damage(part);
    return std::nullopt;
  }

  void set_aside_torn_tail(const Segment& segment, const File& file, std::uint64_t size) const {
    report(Severity::kWarning,
           fmt::format("{}: a torn tail after record {}, at offset {}, is set aside",
                       segments_.path_of(segment), std::to_underlying(segment.last), segment.size));
    const auto tail = file.read(segment.size, std::min(kTornBytesKept, size - segment.size));
    // Nothing reads the copy, so a full disk may do without.
    if (tail) std::ignore = replace_file(folder_.fs(), folder_.current(), "torn-tail", *tail);
  }

  // A file that is known to have been the newest, and is gone, is damage too.
  Status account_for_missing(LogIndex newest) {
    const auto is_lost = [&](LogIndex first) {
      const std::string stale = SegmentName{.first = first}.text() + ".stale";
      return first > newest && first > segments_.purged_ && std::ranges::count(names_, stale) == 0;
    };
    for (const auto& [first, acceptance] : acceptances_) {
      if (is_lost(first)) {
        const Segment lost{.first = first,
                           .accepted_epoch = acceptance.value_or(Acceptance{}).epoch};
        VARVE_TRY(segments_.set_aside_damaged(lost, "the file is missing"));
      } else if (!found_.contains(first) || found_.at(first).finalized) {
        VARVE_TRY(folder_.remove_acceptance(first));
      }
    }
    if (held_ && is_lost(held_->first) && !acceptances_.contains(held_->first)) {
      return segments_.set_aside_damaged({.first = held_->first}, "the file is missing");
    }
    return {};
  }

  [[nodiscard]] LogIndex held_through(LogIndex first) const {
    return held_ && held_->first == first ? held_->last : first - 1;
  }

  Segments& segments_;
  Folder& folder_;
  std::optional<Progress> held_;
  std::int64_t committed_;
  std::map<LogIndex, Result<Acceptance>> acceptances_;
  std::vector<std::string> names_;
  std::map<LogIndex, Segment> found_;
};

Status Segments::load(std::optional<Progress> held, std::int64_t committed) {
  close();
  purged_ = {};
  return Loader(*this, held, committed).run();
}

}  // namespace varve::journal::node
