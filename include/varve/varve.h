#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "varve/data.h"
#include "varve/error.h"

// Varve inside a program, with no server. Failures are values; only a lack of memory throws.
namespace varve::inline v1 {

// A pull by a unique attribute, read and checked once. It serves any value of any database that has
// its attributes, and keeps no files from being collected.
// Ownership: copies are cheap. Threads: share it freely.
class Lookup {
 public:
  Lookup(const Lookup&) = default;
  Lookup& operator=(const Lookup&) = default;
  ~Lookup() = default;

 private:
  friend class Database;
  class State;
  explicit Lookup(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// A database as of one transaction, perhaps through a view of its past. Its answers never change.
// Ownership: copies are cheap, and stay readable after the Store is closed. While one lives, the
// files that it reads are kept. Threads: share it freely.
class Database {
 public:
  // Copying stands in for moving, so that none is ever empty.
  Database(const Database&) = default;
  Database& operator=(const Database&) = default;
  ~Database() = default;

  // The last transaction when this value was taken, whatever the view.
  [[nodiscard]] std::uint64_t basis() const;

  // Views compose. An instant stands for the last transaction at or before it.
  // As it was after transaction `t`.
  [[nodiscard]] Database as_of(std::uint64_t t) const;
  [[nodiscard]] Result<Database> as_of(Instant instant) const;
  // Only what was added after transaction `t`.
  [[nodiscard]] Database since(std::uint64_t t) const;
  [[nodiscard]] Result<Database> since(Instant instant) const;
  // Every assertion and retraction.
  [[nodiscard]] Database history() const;

  // Runs Datalog, given as EDN. This value is the first `$name` of :in, `others` are the rest, and
  // `inputs` are everything else, in order. The result has the shape that :find asks for.
  [[nodiscard]] Result<Data> query(std::string_view query, const std::vector<Data>& inputs = {},
                                   const std::vector<Database>& others = {}) const;
  // The same, a row at a time, until `visit` returns false. It is called from one thread at a
  // time, not always this one. What it throws ends the query, and is thrown again here.
  [[nodiscard]] Status for_each(std::string_view query, const std::vector<Data>& inputs,
                                const std::function<bool(const Data& row)>& visit,
                                const std::vector<Database>& others = {}) const;
  // A map, or nil if nothing matches. `entity` is an id, an ident or a lookup ref; the last two
  // give Code::kNotFound if they name nothing.
  [[nodiscard]] Result<Data> pull(std::string_view pattern, const Data& entity) const;

  // For pulling many times by `attribute`, which is unique and is named as for Data::keyword.
  [[nodiscard]] Result<Lookup> prepare_lookup(std::string_view attribute,
                                              std::string_view pattern) const;
  // As pull with the lookup ref [attribute key], but nil if no entity has that key.
  [[nodiscard]] Result<Data> lookup(const Lookup& prepared, const Data& key) const;

 private:
  friend class Store;
  struct State;
  explicit Database(State state);

  std::shared_ptr<const State> state_;
};

// What is left out has the default of the `varve serve` option of that name.
struct StoreOptions {
  // Whether a missing or empty folder becomes a new store, or is an error.
  bool create = true;
  std::optional<std::size_t> cache_bytes{};
  std::optional<std::size_t> max_transaction_bytes{};
  std::optional<std::size_t> max_value_bytes{};
  std::optional<std::size_t> max_indexed_value_bytes{};
  std::optional<std::size_t> max_nesting{};
  std::optional<std::chrono::milliseconds> max_query_time{};
  std::optional<std::size_t> max_query_memory{};
  std::optional<std::size_t> max_query_threads{};
};

struct TransactOptions {
  // If not empty, the same transaction sent again with this key commits once.
  std::string key{};
  // Refuse with Code::kStaleBasis unless this is the database's basis.
  std::optional<std::uint64_t> expected_basis{};
};

struct Committed {
  std::uint64_t t = 0;
  Instant instant{};
  std::map<std::string, std::int64_t, std::less<>> tempids{};
  bool repeated = false;  // its key had been committed before
};

// The databases in one folder, which only one Store or server may have open.
// Ownership: copies are handles to the same store, which closes with the last of them.
// Threads: any. Transactions from several threads share their disk syncs.
class Store {
 public:
  // Fails with Code::kBusy if the folder is in use.
  static Result<Store> open(const std::string& folder, const StoreOptions& options = {});
  Store(const Store&) = default;
  Store& operator=(const Store&) = default;
  ~Store() = default;

  // False if the name is taken. `schema` is a vector of attribute maps, as EDN.
  [[nodiscard]] Result<bool> create_database(const std::string& name,
                                             std::string_view schema = "[]") const;

  // Returns once the transaction, a vector of forms, is on disk. A refused one changes nothing.
  [[nodiscard]] Result<Committed> transact(const std::string& database, const Data& forms,
                                           const TransactOptions& options = {}) const;
  // The same from EDN text. Never paste users' text into it: build Data instead.
  [[nodiscard]] Result<Committed> transact_edn(const std::string& database, std::string_view forms,
                                               const TransactOptions& options = {}) const;

  // The present value, with every transaction that has returned. It never waits for a commit.
  [[nodiscard]] Result<Database> db(const std::string& database) const;

  // Closes it for every copy, and reports a failure that a destructor could not.
  [[nodiscard]] Status close() const;

 private:
  struct State;
  explicit Store(std::shared_ptr<State> state);

  std::shared_ptr<State> state_;
};

}  // namespace varve::inline v1
