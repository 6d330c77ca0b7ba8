#include "engine/recovery.h"

#include "base/logging.h"
#include "engine/replay.h"

namespace varve::engine {
namespace {

// Starting afresh over a lost journal would let garbage collection remove the store's data too.
Status check_complete(const Folder& folder, const Replay& replay) {
  VARVE_ASSIGN(const journal::LogIndex last, folder.journal->finalize());
  bool complete = !replay.lacks_records() && last >= folder.reached;
  if (complete && replay.is_folded()) {
    VARVE_ASSIGN(const auto stored, folder.shelf->list());
    complete = !folder.established && stored.empty();
  }
  if (complete) return {};
  return fail(Code::kDamaged, "segments of the journal are missing", folder.journal_path(),
              "restore the folder from a copy");
}

}  // namespace

Result<Recovered> recover(Folder& folder) {
  Replay replay(*folder.shelf, folder.journal_path());
  VARVE_TRY(folder.journal->replay([&replay](journal::LogIndex index, std::string_view record) {
    replay.add(index, record);
    return Status();
  }));
  replay.skip_to(folder.journal->extent().first);
  VARVE_TRY(replay.check_versions());
  VARVE_TRY(check_complete(folder, replay));
  VARVE_TRY(replay.fold());
  return Recovered{std::move(replay.roots()), replay.checkpoint()};
}

Result<State> open_changes(const Published& published, const storage::Roots& roots,
                           const std::set<DatabaseId>& ids, OnDamage on_damage,
                           blob::Shelf& shelf) {
  State changes;
  for (const DatabaseId id : ids) {
    DatabasePtr& change = changes.databases[id];
    const auto root = roots.find(id);
    if (root == roots.end()) continue;
    const DatabasePtr earlier = published.find(id);
    Result<storage::Database> database =
        earlier ? storage::advance_database(*earlier, root->second, shelf)
                : storage::open_database(root->second, shelf);
    if (!database) {
      const bool known = earlier && earlier->unopened;
      if (id == kSystemDatabase || database.error().code != Code::kDamaged ||
          (on_damage == OnDamage::kFail && !known)) {
        return std::unexpected(std::move(database).error());
      }
      if (!known)
        report(Severity::kError, "a database cannot be opened: " + database.error().message());
      database = storage::unopened_database(root->second, database.error(), shelf);
    } else if (id == kSystemDatabase) {
      VARVE_ASSIGN(changes.catalog, Catalog::read(database->db));
    }
    change = std::make_shared<const storage::Database>(*std::move(database));
  }
  return changes;
}

Result<State> open_state(const storage::Roots& roots, blob::Shelf& shelf) {
  std::set<DatabaseId> ids;
  for (const auto& [id, root] : roots) ids.insert(id);
  VARVE_ASSIGN(State state,
               open_changes(Published(empty_state()), roots, ids, OnDamage::kSetAside, shelf));
  if (!state.catalog) state.catalog = empty_state().catalog;
  return state;
}

State empty_state() { return {.catalog = std::make_shared<const Catalog>()}; }

}  // namespace varve::engine
