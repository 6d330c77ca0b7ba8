#include "engine/images.h"
#include "engine/log_tail.h"
#include "storage/salvage.h"
#include "storage/scratch_shelf.h"

namespace varve::engine {
namespace {

Status add_files(HeldImage& held, const blob::Blobs& blobs, blob::Store& store) {
  for (const blob::BlobPtr& blob : blobs) {
    if (!held.blobs.emplace(blob->name(), blob).second) continue;
    const Result<std::uint64_t> size = store.size(blob->name());
    if (!size && size.error().code == Code::kNotFound) {
      return fail(Code::kDamaged, "this file is missing", store.place_of(blob->name()),
                  "restore it from a copy");
    }
    VARVE_TRY(size);
    held.image.files.push_back({blob->name(), *size});
  }
  return {};
}

// The root's log is stored, and its runs are those of `database`.
Status add_root(HeldImage& held, const storage::Root& root, const storage::Database& database,
                blob::Store& store) {
  for (const log::Chunk& chunk : root.log.chunks()) VARVE_TRY(add_files(held, chunk.blobs, store));
  for (const index::RunPtr& run : database.stored_runs()) {
    VARVE_TRY(add_files(held, run->blobs(), store));
  }
  storage::put_root(held.image.root, root);
  return {};
}

}  // namespace

void store_for_image(const Context& context, Maintenance& maintenance, DatabaseId id) {
  std::ignore = maintenance.indexer().flush(id, maintenance.stopping());
  DatabasePtr database = context.published.find(id);
  if (!database || std::exchange(database, nullptr)->log.is_stored()) return;
  std::ignore = maintenance.keeper().checkpoint();
}

Result<HeldImage> take_image(const Published::Found& found, blob::Shelf& shelf,
                             const Options& options) {
  const storage::Database& database = *found.database;
  VARVE_ASSIGN(const Position position, database.db.position(database.db.basis()));
  HeldImage held{{found.entry.id, position, database.db.instant(), found.entry.policy}};

  storage::Root root = storage::root_of(database);
  root.cursors.clear();
  if (!root.log.is_stored()) {
    const auto scratch = storage::scratch_shelf(*options.clock, *options.random);
    VARVE_ASSIGN(const blob::Blobs tail, store_tail(root.log, *scratch));
    VARVE_TRY(add_files(held, tail, scratch->store()));
  }
  VARVE_TRY(add_root(held, root, database, shelf.store()));
  return held;
}

Result<HeldImage> salvage_image(const Published::Found& found, T from, blob::Shelf& shelf,
                                const Cancellation& stop) {
  const storage::Database& database = *found.database;
  if (database.indexed_end() <= from) return fail(Code::kBusy, "indexing has not caught up");
  const T last = database.indexed_end() - 1;
  storage::Root root = storage::root_of(database, last);
  VARVE_ASSIGN(root.log, storage::salvage_log(database, from, shelf, stop));
  VARVE_ASSIGN(const Position position, database.db.position(last));
  log::Feed feed(root.log, last);
  VARVE_ASSIGN(const Transaction* newest, feed.next());
  HeldImage held{{found.entry.id, position, newest->instant, found.entry.policy}};
  VARVE_TRY(add_root(held, root, database, shelf.store()));
  return held;
}

}  // namespace varve::engine
