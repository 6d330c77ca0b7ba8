#include "engine/replay.h"

#include <fmt/format.h>

#include <algorithm>

namespace varve::engine {

void Replay::resume(storage::Roots roots, journal::LogIndex index, CheckpointRecord checkpoint) {
  roots_ = std::move(roots);
  folded_ = index;
  checkpoint_ = std::move(checkpoint);
}

void Replay::add(journal::LogIndex index, std::string_view record) {
  std::optional<CheckpointRecord> checkpoint = checkpoint_in(record, *shelf_);
  if (!checkpoint) {
    waiting_.emplace_back(index, record);
    bytes_since_checkpoint_ += record.size();
    return;
  }
  while (!waiting_.empty() && waiting_.front().first <= checkpoint->position) waiting_.pop_front();
  unread_ = std::move(checkpoint);
  bytes_since_checkpoint_ = 0;
}

void Replay::skip_to(journal::LogIndex index) {
  missing_through_ = journal::LogIndex{raw(index) - 1};
}

bool Replay::lacks_records() const {
  return missing_through_ > (unread_ ? std::max(folded_, unread_->position) : folded_);
}

Status Replay::check_versions() const {
  for (const auto& [index, record] : waiting_) {
    Status known = check_record_version(record);
    if (known) continue;
    known.error().place = fmt::format("{}, record {}", place_, raw(index));
    return known;
  }
  return {};
}

journal::LogIndex Replay::rewind() {
  waiting_.clear();
  unread_.reset();
  missing_through_ = {};
  return journal::LogIndex{raw(folded_) + 1};
}

Status Replay::fold() {
  VARVE_TRY(health_);
  if (lacks_records()) {
    VARVE_TRY(check_versions());
    return fail(Code::kDamaged,
                fmt::format("records up to {} are missing, and no checkpoint covers them",
                            raw(missing_through_)),
                place_);
  }
  if (unread_) VARVE_TRY(take_checkpoint(*unread_));
  unread_.reset();
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const auto& [index, record] = waiting_.front();
    health_ = fold_record(record, roots_, changed_, *shelf_);
    if (!health_) health_.error().place = fmt::format("{}, record {}", place_, raw(index));
    VARVE_TRY(health_);
    folded_ = index;
  }
  return {};
}

Status Replay::take_checkpoint(const CheckpointRecord& record) {
  VARVE_ASSIGN(storage::Checkpoint checkpoint,
               storage::read_checkpoint(record.checkpoint, *shelf_));
  for (const auto& [id, root] : roots_) changed_.insert(id);
  for (const auto& [id, root] : checkpoint.roots) changed_.insert(id);
  if (record.position >= folded_) {
    roots_ = std::move(checkpoint.roots);
    folded_ = record.position;
  } else {
    // These roots are newer, but hold in memory what the checkpoint has stored.
    for (const auto& [id, stored] : checkpoint.roots) {
      if (const auto ours = roots_.find(id); ours != roots_.end())
        ours->second.log.adopt_all(stored.log);
    }
  }
  shelf_->remember(std::move(checkpoint.unreachable));
  checkpoint_ = record;
  return {};
}

}  // namespace varve::engine
