#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "engine/options.h"
#include "engine/published.h"
#include "engine/record.h"

namespace varve::engine {

// The state that writes are validated against. It runs ahead of the journal, and collects the
// records that will catch the journal up. A call that fails has changed nothing.
// Threads: one at a time.
class Ledger {
 public:
  struct Batch {
    std::vector<std::string> records;
    State changes;  // to publish once the records are durable
  };

  Ledger(const State& state, const Options& options) : options_(options) { reset(state); }

  // Goes back to `state`, forgetting the records.
  void reset(const State& state);
  // Everything since the last batch.
  Batch take_batch();
  [[nodiscard]] std::size_t batch_bytes() const { return batch_bytes_; }

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Catalog& catalog() const { return *catalog_; }
  // Null if it has been deleted.
  [[nodiscard]] const storage::Database* find(DatabaseId id) const;

  // Adds a record to the batch. The caller then makes the same change through edit().
  Status add(Record& record);
  storage::Database& edit(DatabaseId id);

  // `transaction` was prepared against the database. It may gain hidden datoms.
  Status commit(DatabaseId id, Transaction& transaction);
  // The same, as a job's last use of the ledger. A small transaction that begins a batch is then
  // only recorded, and find() does not show it until settle().
  Status commit_last(DatabaseId id, Transaction& transaction);
  // The database that has such a transaction.
  [[nodiscard]] std::optional<DatabaseId> unsettled() const;
  void settle();
  // Another writer finished `transaction`, which is the database's next.
  Status copy(DatabaseId id, const Transaction& transaction);
  // Puts a later state of the same history in the database's place. It keeps its cursors.
  Status advance(DatabaseId id, storage::Database later);
  Status set_cursor(DatabaseId id, const std::string& name, std::optional<std::string> value);

  // These commit a change of the catalog, and with it that of a database.
  Status create_system_database();
  // Unless `standing` is writable, another writer finished `genesis`.
  Status create(const std::string& name, Transaction genesis, const Standing& standing = {});
  // `root` is what `database` was opened from.
  Status create(const std::string& name, const storage::Root& root, storage::Database database,
                const storage::IndexPolicy& policy = {}, const Standing& standing = {});
  Status drop(const std::string& name);
  Status set_policy(const std::string& name, const storage::IndexPolicy& policy);
  // The next write here begins a timeline.
  Status set_standing(DatabaseId id, const Standing& standing);
  Status define(const Catalog::DefinitionKey& key, const std::optional<std::string>& text);
  // Makes these all the server's definitions of a kind, in one change.
  Status redefine(std::string_view kind, const Definitions& all);

 private:
  [[nodiscard]] DatabaseId unused_id() const;
  void begin_timeline(const storage::Database& database, Transaction& transaction) const;
  Status change_catalog(const edn::Form& forms, Record& record);
  void apply(DatabaseId id, const Transaction& transaction);

  const Options& options_;
  std::map<DatabaseId, storage::Database> databases_;
  std::shared_ptr<const Catalog> catalog_;
  std::set<DatabaseId> changed_;
  std::vector<std::string> records_;
  std::size_t batch_bytes_ = 0;
  std::optional<std::pair<DatabaseId, Transaction>> unsettled_;
};

}  // namespace varve::engine
