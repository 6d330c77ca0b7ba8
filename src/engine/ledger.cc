#include "engine/ledger.h"

#include <fmt/format.h>

#include <algorithm>

#include "index/run.h"
#include "tx/prepare.h"

namespace varve::engine {
namespace {

// Quick enough for readers to wait for. Splitting a leaf copies the text that is there already.
bool is_quick_to_apply(const Db& db, const Datoms& datoms) {
  constexpr std::size_t kMostDatoms = 64;
  constexpr std::size_t kMostText = 16 * kKiB;
  const index::Run* memtable = db.indexes().memtable();
  return datoms.size() <= kMostDatoms && datoms.v.text_bytes() <= kMostText &&
         (memtable == nullptr || memtable->longest_text() <= kMostText) &&
         std::ranges::none_of(datoms.a, defines_schema);
}

}  // namespace

void Ledger::reset(const State& state) {
  databases_.clear();
  for (const auto& [id, database] : state.databases) databases_.emplace(id, *database);
  catalog_ = state.catalog;
  changed_.clear();
  records_.clear();
  unsettled_.reset();
  batch_bytes_ = 0;
}

Ledger::Batch Ledger::take_batch() {
  Batch batch = {std::exchange(records_, {})};
  for (const DatabaseId id : std::exchange(changed_, {})) {
    const storage::Database* database = find(id);
    batch.changes.databases[id] =
        database != nullptr ? std::make_shared<const storage::Database>(*database) : nullptr;
    if (id == kSystemDatabase) batch.changes.catalog = catalog_;
  }
  batch_bytes_ = 0;
  return batch;
}

const storage::Database* Ledger::find(DatabaseId id) const {
  const auto found = databases_.find(id);
  return found == databases_.end() ? nullptr : &found->second;
}

Status Ledger::add(Record& record) {
  if (record.size() > journal::kMaxRecordBytes) {
    return fail(Code::kLimit,
                fmt::format("the change takes {} bytes, and a journal record holds at most {}",
                            record.size(), journal::kMaxRecordBytes),
                {}, "split it");
  }
  batch_bytes_ += record.size();
  records_.push_back(record.take());
  return {};
}

storage::Database& Ledger::edit(DatabaseId id) {
  changed_.insert(id);
  return databases_[id];
}

Status Ledger::commit(DatabaseId id, Transaction& transaction) {
  begin_timeline(databases_.at(id), transaction);
  VARVE_TRY(add(Record().transaction(id, transaction)));
  apply(id, transaction);
  return {};
}

Status Ledger::commit_last(DatabaseId id, Transaction& transaction) {
  if (!records_.empty() || !is_quick_to_apply(databases_.at(id).db, transaction.datoms)) {
    return commit(id, transaction);
  }
  begin_timeline(databases_.at(id), transaction);
  VARVE_TRY(add(Record().transaction(id, transaction)));
  unsettled_.emplace(id, transaction);
  return {};
}

std::optional<DatabaseId> Ledger::unsettled() const {
  return unsettled_ ? std::optional(unsettled_->first) : std::nullopt;
}

void Ledger::settle() {
  if (unsettled_) apply(unsettled_->first, unsettled_->second);
  unsettled_.reset();
}

Status Ledger::copy(DatabaseId id, const Transaction& transaction) {
  VARVE_TRY(add(Record().transaction(id, transaction)));
  edit(id).apply(transaction);
  return {};
}

Status Ledger::advance(DatabaseId id, storage::Database later) {
  later.cursors = databases_.at(id).cursors;
  VARVE_TRY(add(Record().drop(id).root(id, storage::root_of(later))));
  edit(id) = std::move(later);
  return {};
}

Status Ledger::set_cursor(DatabaseId id, const std::string& name,
                          std::optional<std::string> value) {
  VARVE_TRY(add(Record().cursor(id, name, value)));
  storage::Cursors& cursors = edit(id).cursors.edit();
  cursors.erase(name);
  if (value) cursors.emplace(name, *std::move(value));
  return {};
}

Status Ledger::create_system_database() {
  VARVE_ASSIGN(Transaction genesis, tx::genesis(Catalog::schema(), {}));
  edit(kSystemDatabase);
  return commit(kSystemDatabase, genesis);
}

Status Ledger::create(const std::string& name, Transaction genesis, const Standing& standing) {
  const DatabaseId id = unused_id();
  if (standing.is_writable()) begin_timeline({}, genesis);
  VARVE_TRY(change_catalog(Catalog::put(name, {id}, standing), Record().transaction(id, genesis)));
  apply(id, genesis);
  edit(id).has_timeline = standing.is_writable();
  return {};
}

Status Ledger::create(const std::string& name, const storage::Root& root,
                      storage::Database database, const storage::IndexPolicy& policy,
                      const Standing& standing) {
  const DatabaseId id = unused_id();
  VARVE_TRY(change_catalog(Catalog::put(name, {id, policy}, standing), Record().root(id, root)));
  edit(id) = std::move(database);
  return {};
}

Status Ledger::drop(const std::string& name) {
  VARVE_ASSIGN(const Catalog::Entry* entry, catalog_->find(name));
  const DatabaseId id = entry->id;
  VARVE_TRY(change_catalog(catalog_->remove(name), Record().drop(id)));
  changed_.insert(id);
  databases_.erase(id);
  return {};
}

Status Ledger::set_policy(const std::string& name, const storage::IndexPolicy& policy) {
  VARVE_ASSIGN(const Catalog::Entry* entry, catalog_->find(name));
  Record record;
  return change_catalog(Catalog::put(name, {entry->id, policy}), record);
}

Status Ledger::set_standing(DatabaseId id, const Standing& standing) {
  Record record;
  VARVE_TRY(change_catalog(Catalog::put(id, standing), record));
  edit(id).has_timeline = false;
  return {};
}

Status Ledger::define(const Catalog::DefinitionKey& key, const std::optional<std::string>& text) {
  Record record;
  return change_catalog(Catalog::define(key, text), record);
}

Status Ledger::redefine(std::string_view kind, const Definitions& all) {
  Definitions old = catalog_->definitions(kSystemDatabase, kind);
  std::vector<edn::Form> forms;
  const auto change = [&](const std::string& name, const std::optional<std::string>& text) {
    forms.push_back(Catalog::define({kSystemDatabase, kind, name}, text).items().front());
  };
  for (const auto& [name, text] : all) {
    if (const auto was = old.extract(name); !was || was.mapped() != text) change(name, text);
  }
  for (const auto& [name, text] : old) change(name, std::nullopt);
  Record record;
  return forms.empty() ? Status() : change_catalog(edn::Form::vector(std::move(forms)), record);
}

// Random, so that neither a restored catalog nor another cluster gives one out again.
DatabaseId Ledger::unused_id() const {
  while (true) {
    if (const DatabaseId id{options_.random->next()}; !databases_.contains(id)) return id;
  }
}

void Ledger::begin_timeline(const storage::Database& database, Transaction& transaction) const {
  if (database.has_timeline) return;
  const auto timeline = static_cast<std::int64_t>(options_.random->next());
  transaction.datoms.push_back(
      {tx_entity(transaction.t), builtin::kTimeline, ValueView::integer(timeline), transaction.t});
}

Status Ledger::change_catalog(const edn::Form& forms, Record& record) {
  const storage::Database& system = databases_.at(kSystemDatabase);
  VARVE_ASSIGN(tx::Prepared prepared, tx::prepare(system.db, forms, options_.clock->now(), {}));
  begin_timeline(system, prepared.transaction);
  Db after = system.db;
  after.apply(prepared.transaction);
  VARVE_ASSIGN(auto catalog, Catalog::read(after));
  VARVE_TRY(add(record.transaction(kSystemDatabase, prepared.transaction)));
  apply(kSystemDatabase, prepared.transaction);
  catalog_ = std::move(catalog);
  return {};
}

void Ledger::apply(DatabaseId id, const Transaction& transaction) {
  storage::Database& database = edit(id);
  database.apply(transaction);
  database.has_timeline = true;
}

}  // namespace varve::engine
