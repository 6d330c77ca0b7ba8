#include "engine/seed.h"

#include <set>

#include "engine/ledger.h"
#include "engine/log_tail.h"
#include "engine/recovery.h"

namespace varve::engine {
namespace {

// Returns the names of the blobs that it wrote.
Result<std::set<std::string>> store_tails(storage::Roots& roots, blob::Shelf& shelf) {
  std::set<std::string> written;
  for (auto& [id, root] : roots) {
    VARVE_ASSIGN(const blob::Blobs tail, store_tail(root.log, shelf));
    for (const blob::BlobPtr& blob : tail) written.insert(blob->name());
  }
  return written;
}

Result<storage::Roots> new_roots(blob::Shelf& shelf, const Options& options) {
  Ledger ledger(empty_state(), options);
  VARVE_TRY(ledger.create_system_database());
  storage::Roots roots = {{kSystemDatabase, storage::root_of(*ledger.find(kSystemDatabase))}};
  VARVE_TRY(store_tails(roots, shelf));
  return roots;
}

Result<storage::Roots> copied_roots(const std::string& path, blob::Shelf& shelf, Options options) {
  options.create = false;
  VARVE_ASSIGN(Folder folder, Folder::open(path, options));
  VARVE_ASSIGN(Recovered recovered, recover(folder));
  VARVE_ASSIGN(std::set<std::string> stored, store_tails(recovered.roots, shelf));
  for (const auto& [id, root] : recovered.roots) {
    for (const std::string& name : root.blob_names()) {
      if (!stored.insert(name).second) continue;
      VARVE_ASSIGN(const std::string bytes, folder.shelf->hold(name)->read_whole());
      VARVE_TRY(shelf.store().put(name, bytes));
    }
  }
  return std::move(recovered.roots);
}

}  // namespace

Result<storage::CheckpointRef> write_seed(blob::Shelf& shelf, const Options& options,
                                          const std::optional<std::string>& folder) {
  VARVE_ASSIGN(storage::Roots roots,
               folder ? copied_roots(*folder, shelf, options) : new_roots(shelf, options));
  return storage::write_checkpoint({std::move(roots)}, shelf);
}

}  // namespace varve::engine
