#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "base/error.h"
#include "engine/catalog.h"
#include "engine/engine.h"
#include "storage/database.h"

namespace varve::engine {

using DatabasePtr = std::shared_ptr<const storage::Database>;

// Databases at one position of the journal: all of them, or those that have changed. Among
// changes, null is a database that was deleted, or a catalog that stayed as it was.
struct State {
  std::map<DatabaseId, DatabasePtr> databases;
  std::shared_ptr<const Catalog> catalog;
};

// The durable state, which is all that readers ever see. Threads: any.
class Published {
 public:
  struct Found {
    Catalog::Entry entry;
    DatabasePtr database;
  };

  explicit Published(State state);

  // Takes in changes that have become durable, and tells their watchers. Returns the versions that
  // they replace, so that the caller can free those at leisure.
  State publish(State changes);
  // The same for one database, whose old version is let go before `advance` makes the new. Unless a
  // reader holds it, its trees then grow in place and no path is copied. Readers wait meanwhile.
  void publish_in_place(DatabaseId id, const std::function<DatabasePtr()>& advance);

  [[nodiscard]] State state() const;
  [[nodiscard]] std::shared_ptr<const Catalog> catalog() const;
  // Grows once catalog() gives a newer one.
  [[nodiscard]] std::uint64_t catalog_version() const { return catalog_version_; }
  [[nodiscard]] Result<Found> find(std::string_view name) const;
  // Null if it has been deleted.
  [[nodiscard]] DatabasePtr find(DatabaseId id) const;

  std::unique_ptr<Watch> watch(DatabaseId id, std::function<void()> changed);

 private:
  struct Watchers;
  class Registration;

  void tell_watchers(DatabaseId id);

  mutable std::mutex mutex_;
  State state_;
  std::atomic<std::uint64_t> catalog_version_ = 1;
  std::shared_ptr<Watchers> watchers_;
};

}  // namespace varve::engine
