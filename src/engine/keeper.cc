#include "engine/keeper.h"

#include <algorithm>

#include "engine/log_tail.h"
#include "engine/staging.h"

namespace varve::engine {
namespace {

// So that a server that is often restarted collects too.
constexpr Millis kFirstCollection = 60'000;
// Each failover, and each return of a journal node, makes one.
constexpr std::size_t kMostSegments = 256;
constexpr std::size_t kNamesInRecord = 10'000;

Status check_wanted(const Cancellation& abandoned) {
  return abandoned.cancelled() ? fail(Code::kNoLeader, "this server has stepped down") : Status();
}

// A checkpoint in the making, and the blobs that were written for it.
struct Draft {
  storage::Checkpoint checkpoint;
  std::map<DatabaseId, log::Chunk> chunks;
  blob::Blobs blobs;

  Result<storage::CheckpointRef> write(const State& state, blob::Shelf& shelf,
                                       const Cancellation& abandoned) {
    for (const auto& [id, database] : state.databases) {
      storage::Root& root = checkpoint.roots[id] = storage::root_of(*database);
      if (root.log.is_stored()) continue;
      VARVE_TRY(check_wanted(abandoned));
      VARVE_ASSIGN(const blob::Blobs tail, store_tail(root.log, shelf));
      blobs.insert(blobs.end(), tail.begin(), tail.end());
      chunks[id] = root.log.chunks().back();
    }
    checkpoint.unreachable = shelf.unreachable();
    VARVE_ASSIGN(storage::CheckpointRef ref, storage::write_checkpoint(checkpoint, shelf));
    blobs.push_back(ref.blob);
    return ref;
  }
};

}  // namespace

Keeper::Keeper(const Context& context, CheckpointRecord newest)
    : context_(context),
      newest_(std::move(newest)),
      next_collection_(context.options.clock->elapsed() +
                       std::min(kFirstCollection, context.options.gc_interval)) {}

Status Keeper::checkpoint() {
  const std::lock_guard lock(checkpointing_);
  journal::LogIndex position{};
  State state;
  VARVE_TRY(context_.pipeline.with_journal([&](journal::Journal& journal) -> Status {
    VARVE_ASSIGN(position, journal.finalize());
    state = context_.published.state();
    return {};
  }));
  VARVE_TRY(commit_checkpoint(position, state));
  ++checkpoints;
  return context_.pipeline.with_journal([position](journal::Journal& journal) -> Status {
    // Sealed first, so that damage to the checkpoint's record is named as such.
    VARVE_TRY(journal.seal());
    return journal.purge(position);
  });
}

Status Keeper::commit_checkpoint(journal::LogIndex position, const State& state) {
  Draft draft;
  const Result<storage::CheckpointRef> ref = draft.write(state, context_.shelf, abandoned_);
  if (!ref) {
    context_.shelf.discard(draft.blobs);
    return std::unexpected(ref.error());
  }
  VARVE_TRY(context_.commit(draft.blobs, [&](Ledger& ledger) -> Status {
    VARVE_TRY(ledger.add(Record().checkpoint(position, *ref)));
    for (const auto& [id, chunk] : draft.chunks) {
      const storage::Database* database = ledger.find(id);
      if (database == nullptr) continue;
      // Ledger::advance may have stored more meanwhile.
      const auto stored = database->log.chunks();
      if (stored.empty() || stored.back().end < chunk.end) ledger.edit(id).log.adopt(chunk);
    }
    return {};
  }));
  newest_ = {position, *ref};
  return {};
}

CheckpointRecord Keeper::newest_checkpoint() {
  const std::lock_guard lock(checkpointing_);
  return newest_;
}

Result<std::uint64_t> Keeper::collect_garbage(Millis retention) {
  const std::lock_guard lock(collecting_);
  // A full disk must not prevent its own cure.
  std::ignore = drop_abandoned_staging(context_);
  VARVE_ASSIGN(blob::Names expired, context_.shelf.expired(retention));
  spare_staged(context_, expired);
  for (auto next = expired.begin(); next != expired.end();) {
    const auto begin = next;
    next += std::min<std::ptrdiff_t>(kNamesInRecord, expired.end() - next);
    const blob::Names names(begin, next);
    // The record proves that this is still the writer, and that no failed append might yet make
    // these reachable. A folder's full disk casts doubt on neither, and must not prevent its own
    // cure. A quorum never fails with that code.
    const Status recorded = context_.pipeline.control(
        [&](Ledger& ledger) { return ledger.add(Record().garbage(names)); });
    if (!recorded && recorded.error().code != Code::kNoSpace) VARVE_TRY(recorded);
    for (const std::string& name : names) {
      VARVE_TRY(check_wanted(abandoned_));
      VARVE_TRY(context_.shelf.remove(name));
      ++swept_blobs;
    }
  }
  ++collections;
  return expired.size();
}

Status Keeper::collect_if_due() {
  const Options& options = context_.options;
  if (options.clock->elapsed() < next_collection_) return {};
  next_collection_ = options.clock->elapsed() + options.gc_interval;
  VARVE_TRY(collect_garbage(options.gc_retention));
  return {};
}

Status Keeper::checkpoint_if_due() {
  const Options& options = context_.options;
  if (context_.pipeline.journal_bytes() >= options.checkpoint_bytes ||
      context_.pipeline.journal_segments() >= kMostSegments) {
    VARVE_TRY(checkpoint());
  }
  const std::uint64_t syncs = context_.pipeline.counters().syncs;
  if (std::exchange(syncs_seen_, syncs) != syncs) return {};
  // Also when all is sealed: that lets the pipeline see how a quorum's own seals have grown it.
  return context_.pipeline.with_journal([](journal::Journal& journal) { return journal.seal(); });
}

}  // namespace varve::engine
