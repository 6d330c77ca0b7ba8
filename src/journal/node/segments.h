#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "journal/node/catalog.h"
#include "journal/node/download.h"
#include "journal/node/folder.h"
#include "journal/segment_writer.h"

namespace varve::journal::node {

// A journal's segment files, at most one for each first index. Every change is made durable and
// then shown in the catalog. Whether a change is allowed is the caller's business.
// Threads: one at a time.
class Segments {
 public:
  Segments(Folder& folder, Catalog& catalog) : folder_(folder), catalog_(catalog) {}

  // Fills the empty catalog from the folder, telling torn tails from damage. `held` is what this
  // node is known to have synced. It needs no free space.
  Status load(std::optional<Progress> held, std::int64_t committed);

  // Opens a segment, in place of any file that begins there.
  Status start(LogIndex first, std::int32_t layout);
  [[nodiscard]] std::optional<LogIndex> open_first() const;
  Status append(std::string frames, std::uint32_t count);
  // The file stays, in progress.
  void close();
  Status finalize(Segment segment);

  // Reads a segment through, and sets it aside if it is damaged. Gives what it is now.
  Result<std::optional<Segment>> verify(LogIndex first);
  Status set_aside_if_empty(const Segment& segment);

  // Records that a recovery's proposal is this node's copy, or is the download.
  Status accept(Segment segment, std::uint64_t epoch);
  Status accept(Download& download, std::uint64_t epoch);
  // Takes a download as finalized, in place of any file that begins there.
  Status install(Download& download);

  Status purge(LogIndex keep_from);
  // Nothing through this index is wanted any more.
  [[nodiscard]] LogIndex purged() const { return purged_; }
  Status discard(LogIndex from);

  [[nodiscard]] std::string path_of(const Segment& segment) const;

 private:
  class Loader;

  Status set_aside_damaged(Segment segment, std::string_view cause);
  Status rename_or_create(const std::string& from, const std::string& to);
  // Renames the file, or without a suffix removes it, and forgets the segment.
  Status retire(const Segment& segment, std::string_view suffix);
  // Removes what is left of a segment that another file has replaced.
  Status clear_replaced(const std::optional<Segment>& old, const Segment& replacement);
  Status mark_purged(LogIndex through);
  [[nodiscard]] std::string staged_path(LogIndex first, std::uint64_t epoch) const;

  Folder& folder_;
  Catalog& catalog_;
  std::optional<SegmentWriter> writer_;
  LogIndex purged_{};
};

// Why a file's sound part is not all that it should be.
std::string describe_damage(const SoundPart& part);

}  // namespace varve::journal::node
