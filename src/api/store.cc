#include "api/access.h"
#include "engine/engine.h"
#include "service/admin.h"
#include "service/options.h"
#include "service/writes.h"

namespace varve::inline v1 {
namespace {

engine::Options engine_options(const StoreOptions& given) {
  engine::Options options = service::for_writing({.create = given.create});
  const auto take = [](std::size_t& target, std::optional<std::size_t> value) {
    target = value.value_or(target);
  };
  take(options.cache_bytes, given.cache_bytes);
  take(options.limits.max_transaction_bytes, given.max_transaction_bytes);
  take(options.limits.max_value_bytes, given.max_value_bytes);
  take(options.limits.max_indexed_value_bytes, given.max_indexed_value_bytes);
  take(options.limits.max_nesting, given.max_nesting);
  take(options.limits.max_query_memory, given.max_query_memory);
  take(options.limits.max_query_threads, given.max_query_threads);
  if (given.max_query_time) options.limits.max_query_time = given.max_query_time->count();
  return options;
}

Result<Committed> commit(engine::Engine& engine, const std::string& database, service::Source forms,
                         const TransactOptions& options) {
  std::vector<service::Write> writes;
  writes.push_back({database, std::move(forms), options.expected_basis, options.key});
  engine::Receipts receipts = service::transact(engine, std::move(writes));
  VARVE_ASSIGN(const engine::Receipt receipt, std::move(receipts.front()));
  Committed committed{.t = receipt.t,
                      .instant = Instant(std::chrono::milliseconds(receipt.instant)),
                      .repeated = receipt.repeated};
  for (const auto& [name, id] : receipt.tempids) {
    committed.tempids.emplace(name, static_cast<std::int64_t>(raw(id)));
  }
  return committed;
}

}  // namespace

struct Store::State {
  std::unique_ptr<engine::Engine> engine;
};

Store::Store(std::shared_ptr<State> state) : state_(std::move(state)) {}

Result<Store> Store::open(const std::string& folder, const StoreOptions& options) {
  VARVE_ASSIGN(auto engine, engine::Engine::open(folder, engine_options(options)));
  return Store(std::make_shared<State>(std::move(engine)));
}

Result<bool> Store::create_database(const std::string& name, std::string_view schema) const {
  return service::create_database(*state_->engine, name,
                                  {.bytes = std::string(schema), .origin = "schema"});
}

Result<Committed> Store::transact(const std::string& database, const Data& forms,
                                  const TransactOptions& options) const {
  return commit(*state_->engine, database, DataAccess::source(forms, "transaction"), options);
}

Result<Committed> Store::transact_edn(const std::string& database, std::string_view forms,
                                      const TransactOptions& options) const {
  return commit(*state_->engine, database, {.bytes = std::string(forms), .origin = "transaction"},
                options);
}

Result<Database> Store::db(const std::string& database) const {
  VARVE_ASSIGN(const engine::SnapshotPtr snapshot, state_->engine->snapshot(database));
  return Database({snapshot->db, state_->engine->options().limits});
}

Status Store::close() const { return state_->engine->close(); }

}  // namespace varve::inline v1
