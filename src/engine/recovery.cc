#include "engine/recovery.h"

#include <fmt/format.h>

#include <deque>

#include "base/logging.h"
#include "engine/record.h"

namespace varve::engine {
namespace {

struct Tail {
  std::optional<CheckpointRecord> newest;
  std::deque<std::pair<journal::LogIndex, std::string>> records;  // that it does not cover
};

Result<Tail> read_tail(Folder& folder) {
  Tail tail;
  VARVE_TRY(folder.journal->replay([&](journal::LogIndex index, std::string_view record) {
    auto checkpoint = checkpoint_in(record, *folder.shelf);
    if (!checkpoint) {
      tail.records.emplace_back(index, record);
      return Status();
    }
    while (!tail.records.empty() && tail.records.front().first <= checkpoint->position) {
      tail.records.pop_front();
    }
    tail.newest = std::move(checkpoint);
    return Status();
  }));
  return tail;
}

// Starting afresh over a lost journal would let garbage collection remove the store's data too.
Status check_complete(const Folder& folder, const Tail& tail) {
  const std::uint64_t needed = tail.newest ? raw(tail.newest->position) + 1 : 1;
  VARVE_ASSIGN(const journal::LogIndex last, folder.journal->finalize());
  bool complete = raw(folder.journal->extent().first) <= needed && last >= folder.reached;
  if (complete && !tail.newest && tail.records.empty()) {
    VARVE_ASSIGN(const auto stored, folder.shelf->list());
    complete = !folder.established && stored.empty();
  }
  if (complete) return {};
  return fail(Code::kDamaged, "segments of the journal are missing", folder.journal_path(),
              "restore the folder from a copy");
}

}  // namespace

Result<Recovered> recover(Folder& folder) {
  VARVE_ASSIGN(Tail tail, read_tail(folder));
  VARVE_TRY(check_complete(folder, tail));
  Recovered recovered;
  if (tail.newest) {
    const storage::CheckpointRef& ref = tail.newest->checkpoint;
    VARVE_ASSIGN(storage::Checkpoint checkpoint, storage::read_checkpoint(ref, *folder.shelf));
    recovered = {std::move(checkpoint.roots), ref.blob, std::move(checkpoint.unreachable)};
  }
  for (; !tail.records.empty(); tail.records.pop_front()) {
    const auto& [index, record] = tail.records.front();
    if (Status folded = fold_record(record, recovered.roots, *folder.shelf); !folded) {
      folded.error().place = fmt::format("{}, record {}", folder.journal_path(), raw(index));
      return std::unexpected(std::move(folded).error());
    }
  }
  return recovered;
}

Result<State> open_state(storage::Roots roots, blob::Shelf& shelf) {
  State state{.catalog = std::make_shared<const Catalog>()};
  for (auto& [id, root] : roots) {
    Result<storage::Database> database = storage::open_database(root, shelf);
    if (!database && (id == kSystemDatabase || database.error().code != Code::kDamaged)) {
      return std::unexpected(std::move(database).error());
    }
    if (!database) {
      report(Severity::kError, "a database cannot be opened: " + database.error().message());
      database = storage::unopened_database(std::move(root), database.error(), shelf);
    } else if (id == kSystemDatabase) {
      VARVE_ASSIGN(state.catalog, Catalog::read(database->db));
    }
    state.databases[id] = std::make_shared<const storage::Database>(*std::move(database));
  }
  return state;
}

}  // namespace varve::engine
