#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/cancellation.h"
#include "base/error.h"
#include "edn/form.h"
#include "model/ids.h"
#include "model/row_batch.h"
#include "query/rows.h"
#include "table/table.h"
#include "tx/prepare.h"

namespace varve::transfer {
class Backup;
}

namespace varve::service {

// One form, not yet parsed, so that an error can point into the user's own text.
struct Source {
  std::string bytes;
  bool composite = false;  // Corium's encoding, not EDN text
  std::string origin;      // for an error's place: a file's name, "query", "argument 2"
  edn::Location start = {1, 1};
};

// A transaction, by its t or as the last one at or before an instant.
struct Moment {
  std::int64_t value = 0;
  bool is_instant = false;
};

struct View {
  std::string database;
  std::optional<Moment> as_of;
  std::optional<Moment> since;
  bool history = false;
};

// See engine::Write.
struct Write {
  std::string database;
  Source forms;
  std::optional<T> expected_basis;
  std::string key;
  bool needs_previous = false;
  std::shared_ptr<const RowBatch> rows;  // in place of the forms
  std::string author;                    // set by the server, never by its client
};

struct Commit {
  T t = 0;
  Millis instant = 0;
  tx::Tempids tempids;
  std::uint64_t datoms = 0;
  bool repeated = false;
};

struct Query {
  std::vector<View> sources;
  Source query;
  std::vector<Source> args;
  std::uint64_t fuel = 0;
};

// An error from either function stops the query and becomes its result.
struct Results {
  std::function<Status(const query::Header&)> begin;            // once, before any row
  std::function<Status(std::span<const edn::Form> cells)> row;  // a cell for each column
};

struct Change {
  EntityId entity{};
  std::string attribute;  // "ns/name"
  edn::Form value;
  bool added = true;
};

struct LogEntry {
  T t = 0;
  Millis instant = 0;
  std::vector<Change> changes;
};

// What one transaction did to one attribute of an entity.
struct Revision {
  T t = 0;
  Millis instant = 0;
  edn::Form metadata;  // a map of what else the transaction says of itself, such as who made it
  std::string attribute;
  edn::Form before;  // nil for an addition
  edn::Form after;   // nil for a removal
};

// See table::read_rows.
struct RowScan {
  View view;
  std::string table;
  std::vector<std::string> columns;  // by name; empty for all
  bool any_order = false;            // the quickest order that is repeatable, rather than by key
};

struct DatabaseStats {
  T basis = 0;
  T index_basis = 0;
  std::uint64_t datoms = 0;
  std::uint64_t entities = 0;
  std::uint64_t attributes = 0;
};

struct ServerStatus {
  std::string role;  // "leader", "standby" or "peer"
  std::string version;
  std::uint64_t epoch = 0;
  std::uint64_t databases = 0;
  std::uint64_t transactions = 0;
  std::uint64_t refusals = 0;
  std::uint64_t queued_writes = 0;
  std::uint64_t cached_bytes = 0;
  std::string trouble;
  // In a cluster: the leader's address, if there is one, and when its lease ends unless renewed.
  std::string leader;
  Millis lease_expiry = 0;
  bool leaving = false;  // it is about to stop
};

// Every operation, alike on a folder opened here and on a server. See engine::Engine for those
// that it has too. Threads: any.
class Service {
 public:
  template <typename Item>
  using Visitor = std::function<Status(const Item&)>;

  virtual ~Service() = default;

  virtual Result<bool> create_database(const std::string& name, const Source& schema) = 0;
  virtual Result<bool> delete_database(const std::string& name) = 0;
  virtual Result<std::optional<T>> fork_database(const std::string& name, const std::string& target,
                                                 std::optional<Moment> as_of) = 0;
  virtual Result<std::vector<std::string>> list_databases() = 0;
  virtual Result<DatabaseStats> database_stats(const View& view) = 0;
  virtual Result<T> index_now(const std::string& name) = 0;
  virtual Result<std::uint64_t> collect_garbage(std::optional<Millis> retention) = 0;
  virtual Result<ServerStatus> status() = 0;

  // The database as it is now; see transfer/backup/backup.h. `stop` must outlive the backup.
  virtual Result<std::unique_ptr<transfer::Backup>> open_backup(const std::string& name,
                                                                const Cancellation& stop) = 0;
  // Creates the database, and returns its basis.
  virtual Result<T> restore_backup(const std::string& name, transfer::Backup& backup,
                                   std::optional<Moment> as_of, const Cancellation& stop) = 0;

  // An outcome for each write; Code::kInDoubt for one whose fate is unknown. If the call itself
  // fails, any of them may have committed.
  virtual Result<std::vector<Result<Commit>>> transact(std::vector<Write> writes) = 0;

  virtual Status query(const Query& query, const Results& results, const Cancellation& stop) = 0;
  virtual Result<std::string> explain(const Query& query) = 0;
  // An entity that does not exist is Code::kNotFound if named by an ident or lookup ref.
  virtual Result<edn::Form> pull(const View& view, const Source& pattern, const Source& entity,
                                 const Cancellation& stop) = 0;
  // The transactions from `from` on. With `follow` it waits for more until `stop` is cancelled,
  // which then is no error. Transaction 0, the schema given at creation, is left out.
  virtual Status log(const std::string& name, T from, bool follow, const Visitor<LogEntry>& visit,
                     const Cancellation& stop) = 0;
  // Oldest first. It also finds an entity by a unique value that it no longer has.
  virtual Status history(const std::string& name, const Source& entity,
                         const Visitor<Revision>& visit) = 0;

  // Sorted by name, with the columns that they had at the view's t.
  virtual Result<std::vector<table::Table>> tables(const View& view) = 0;
  virtual Status read_rows(const RowScan& scan, const Visitor<RowBatch>& visit,
                           const Cancellation& stop) = 0;
  // One transaction. If nothing changes, none is committed, and the answer counts no datoms.
  virtual Result<Commit> write_rows(const std::string& database, RowBatch rows) = 0;
};

}  // namespace varve::service
