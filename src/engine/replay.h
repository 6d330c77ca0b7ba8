#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "engine/record.h"

namespace varve::engine {

// Turns journal records into roots: once at start-up, and without end on a standby. Records wait
// until fold(), so that those which a later checkpoint covers cost nothing. No run is opened, since
// one that a later record replaces may be gone. Threads: one at a time.
class Replay {
 public:
  // From nothing. `place` names the journal in errors.
  Replay(blob::Shelf& shelf, std::string place) : shelf_(&shelf), place_(std::move(place)) {}

  // Goes on from what a writer had committed through `index`.
  void resume(storage::Roots roots, journal::LogIndex index, CheckpointRecord checkpoint);
  void add(journal::LogIndex index, std::string_view record);
  // The records before `index` that were not added are gone, so a checkpoint must cover them.
  void skip_to(journal::LogIndex index);
  [[nodiscard]] bool lacks_records() const;
  // Refuses a waiting record of a newer version. It may be the checkpoint that seems to be lacking.
  [[nodiscard]] Status check_versions() const;
  // Forgets what waits, and returns the index from which records are wanted again.
  journal::LogIndex rewind();

  // Brings the roots up to date. If the store fails, it may be called again.
  Status fold();

  [[nodiscard]] bool is_folded() const { return waiting_.empty() && !unread_ && !lacks_records(); }
  [[nodiscard]] storage::Roots& roots() { return roots_; }
  // Of roots that have changed, come or gone. It is for the caller to clear.
  [[nodiscard]] std::set<DatabaseId>& changed() { return changed_; }
  // The newest that has been folded. It has no blob if there is none.
  [[nodiscard]] const CheckpointRecord& checkpoint() const { return checkpoint_; }
  [[nodiscard]] std::uint64_t bytes_since_checkpoint() const { return bytes_since_checkpoint_; }

 private:
  Status take_checkpoint(const CheckpointRecord& record);

  blob::Shelf* shelf_;
  std::string place_;
  storage::Roots roots_;
  std::set<DatabaseId> changed_;
  journal::LogIndex folded_{};
  CheckpointRecord checkpoint_;
  std::uint64_t bytes_since_checkpoint_ = 0;
  Status health_;  // a record that fails may have been folded in part

  std::optional<CheckpointRecord> unread_;
  std::deque<std::pair<journal::LogIndex, std::string>> waiting_;
  journal::LogIndex missing_through_{};
};

}  // namespace varve::engine
