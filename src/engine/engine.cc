#include "engine/engine.h"

#include <fmt/format.h>

#include "engine/images.h"
#include "engine/log_tail.h"
#include "engine/parts.h"
#include "engine/recovery.h"

namespace varve::engine {
namespace {

constexpr std::size_t kMaxCursorBytes = kMiB;

SnapshotPtr snapshot_of(const Published::Found& found) {
  const storage::Database& database = *found.database;
  return std::make_shared<const Snapshot>(Snapshot{found.entry.id,
                                                   database.db,
                                                   {found.database, &database.log},
                                                   std::max<T>(database.indexed_end(), 1) - 1});
}

// The database once stored runs cover everything that it has now.
Result<Published::Found> indexed(Term& term, const std::string& name) {
  const Published& published = term.context.published;
  VARVE_ASSIGN(Published::Found found, published.find(name));
  found.database = nullptr;
  VARVE_TRY(term.maintenance.indexer().flush(found.entry.id, term.maintenance.stopping()));
  found.database = published.find(found.entry.id);
  if (!found.database) return fail(Code::kNotFound, fmt::format("{} was just deleted", name));
  return found;
}

}  // namespace

Engine::Engine(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Engine::~Engine() { std::ignore = close(); }

Result<std::unique_ptr<Engine>> Engine::open(const std::string& folder, const Options& options) {
  VARVE_TRY(check_options(options));
  VARVE_ASSIGN(Folder opened, Folder::open(folder, options));
  VARVE_ASSIGN(Recovered recovered, recover(opened));
  VARVE_ASSIGN(State state, open_state(recovered.roots, *opened.shelf));
  const bool is_new = std::exchange(recovered.roots, {}).empty();

  std::unique_ptr<Engine> engine(
      new Engine(std::make_unique<Parts>(options, opened.shelf, std::move(state))));
  Parts& parts = *engine->parts_;
  parts.folder = std::move(opened);
  parts.begin_term(parts.folder->journal, std::move(recovered.checkpoint));
  if (is_new) VARVE_TRY(parts.control(&Ledger::create_system_database));
  VARVE_TRY(parts.folder->establish(*options.fs));
  return engine;
}

Status Engine::close() {
  const std::lock_guard lock(parts_->closing);
  const auto term = parts_->term();
  if (!term) return {};
  (*term)->pipeline.end_writes();
  (*term)->maintenance.stop();
  const bool has_folder = parts_->folder && parts_->folder->lock;
  if (has_folder) (*term)->maintenance.tidy_up();
  Status outcome = (*term)->pipeline.close();
  if (!has_folder) return outcome;
  // Failing to note it loses nothing.
  if (outcome) std::ignore = parts_->folder->note_end(*parts_->options.fs);
  parts_->folder->lock = nullptr;
  return outcome;
}

Result<bool> Engine::create_database(const std::string& name, const edn::Form& schema) {
  VARVE_TRY(check_database_name(name));
  VARVE_ASSIGN(Transaction genesis, tx::genesis(schema, parts_->options.limits));
  bool is_free = false;
  VARVE_TRY(parts_->control([&](Ledger& ledger) {
    is_free = !ledger.catalog().entries().contains(name);
    return is_free ? ledger.create(name, std::move(genesis)) : Status();
  }));
  return is_free;
}

Result<bool> Engine::delete_database(const std::string& name) {
  bool exists = false;
  VARVE_TRY(parts_->control([&](Ledger& ledger) {
    exists = ledger.catalog().entries().contains(name);
    return exists ? ledger.drop(name) : Status();
  }));
  return exists;
}

Result<std::optional<T>> Engine::fork_database(const std::string& name, const std::string& target,
                                               std::optional<T> as_of) {
  VARVE_TRY(check_database_name(target));
  VARVE_ASSIGN(const auto term, parts_->confirmed_term());
  VARVE_ASSIGN(const SnapshotPtr now, snapshot(name));
  const T last = as_of.value_or(now->db.basis());
  if (last > now->db.basis()) {
    return fail(Code::kInvalid, fmt::format("cannot fork at {}: the basis of {} is {}", last, name,
                                            now->db.basis()));
  }
  if (parts_->published.catalog()->entries().contains(target)) return std::nullopt;
  VARVE_ASSIGN(const Published::Found source, indexed(*term, name));
  if (source.entry.id != now->id) return fail(Code::kNotFound, name + " was just deleted");

  blob::Shelf& shelf = *parts_->shelf;
  storage::Root root = storage::root_of(*source.database, last);
  VARVE_ASSIGN(const blob::Blobs written, store_tail(root.log, shelf));
  VARVE_ASSIGN(storage::Database fork, storage::open_database(root, shelf));
  bool is_free = false;
  VARVE_TRY(term->context.commit(written, [&](Ledger& ledger) {
    is_free = !ledger.catalog().entries().contains(target);
    return is_free ? ledger.create(target, root, std::move(fork)) : Status();
  }));
  return is_free ? std::optional(last) : std::nullopt;
}

Result<HeldImage> Engine::image(std::string_view name) {
  const auto catalog = parts_->published.catalog();
  VARVE_ASSIGN(const Catalog::Entry* entry, catalog->find(name));
  if (const auto term = parts_->term()) {
    store_for_image((*term)->context, (*term)->maintenance, entry->id);
  }
  VARVE_ASSIGN(const Published::Found found, parts_->published.find(name));
  return take_image(found, *parts_->shelf, parts_->options);
}

Result<T> Engine::restore_database(const Restore& restore, const Cancellation& stop) {
  VARVE_ASSIGN(const auto term, parts_->confirmed_term());
  return restore_image(term->context, restore, stop);
}

std::vector<std::string> Engine::list_databases() const {
  const auto catalog = parts_->published.catalog();
  std::vector<std::string> names;
  for (const auto& [name, entry] : catalog->entries()) names.push_back(name);
  return names;
}

Result<SnapshotPtr> Engine::snapshot(std::string_view name) const {
  VARVE_ASSIGN(const Published::Found found, parts_->published.find(name));
  return snapshot_of(found);
}

Receipts Engine::transact(std::vector<Write> writes) {
  const auto term = parts_->term();
  if (!term) return Receipts(writes.size(), std::unexpected(term.error()));
  Receipts receipts;
  (*term)->pipeline.run(std::make_shared<WriteJob>(
      std::move(writes), [&](Receipts answers) { receipts = std::move(answers); },
      (*term)->maintenance, parts_->counters));
  return receipts;
}

Result<Receipt> Engine::transact(Write write) {
  std::vector<Write> writes;
  writes.push_back(std::move(write));
  return std::move(transact(std::move(writes)).front());
}

void Engine::submit(std::vector<Write> writes, std::function<void(Receipts)> done, Lend lend) {
  const auto term = parts_->term();
  if (!term) return done(Receipts(writes.size(), std::unexpected(term.error())));
  const auto job = std::make_shared<WriteJob>(std::move(writes), std::move(done),
                                              (*term)->maintenance, parts_->counters);
  if (!(*term)->pipeline.submit(job, lend != nullptr)) return;
  lend([term = *term](bool spared) { term->pipeline.take_turn(spared); });
}

Result<std::unique_ptr<Watch>> Engine::watch(std::string_view name, std::function<void()> changed) {
  VARVE_ASSIGN(const Published::Found found, parts_->published.find(name));
  return parts_->published.watch(found.entry.id, std::move(changed));
}

Result<T> Engine::index_now(const std::string& name) {
  VARVE_ASSIGN(const auto term, parts_->confirmed_term());
  VARVE_ASSIGN(Published::Found found, indexed(*term, name));
  const T basis = std::exchange(found.database, nullptr)->indexed_end() - 1;
  VARVE_TRY(term->maintenance.indexer().settle(found.entry.id, term->maintenance.stopping()));
  return basis;
}

Result<storage::IndexPolicy> Engine::index_policy(std::string_view name) const {
  VARVE_ASSIGN(const Published::Found found, parts_->published.find(name));
  return found.entry.policy;
}

Result<storage::IndexPolicy> Engine::set_index_policy(
    const std::string& name, const std::function<void(storage::IndexPolicy&)>& edit) {
  storage::IndexPolicy policy;
  VARVE_TRY(parts_->control([&](Ledger& ledger) -> Status {
    VARVE_ASSIGN(const Catalog::Entry* entry, ledger.catalog().find(name));
    policy = entry->policy;
    edit(policy);
    if (policy.interval < 0 || policy.tail_deadline < 0) {
      return fail(Code::kInvalid, "an index policy's times cannot be negative");
    }
    return policy == entry->policy ? Status() : ledger.set_policy(name, policy);
  }));
  return policy;
}

Status Engine::edit_definition(const std::string& name, const std::string& kind,
                               const std::string& definition, const DefinitionEdit& edit) {
  return parts_->control([&](Ledger& ledger) -> Status {
    VARVE_ASSIGN(const Catalog::Entry* entry, ledger.catalog().find(name));
    std::optional<std::string> before;
    if (auto found = ledger.catalog().definitions(entry->id, kind).extract(definition)) {
      before = std::move(found.mapped());
    }
    std::optional<std::string> after = before;
    VARVE_TRY(edit(after));
    return after == before ? Status() : ledger.define({entry->id, kind, definition}, after);
  });
}

Result<Definitions> Engine::definitions(std::string_view name, std::string_view kind) const {
  const auto catalog = parts_->published.catalog();
  VARVE_ASSIGN(const Catalog::Entry* entry, catalog->find(name));
  return catalog->definitions(entry->id, kind);
}

Status Engine::edit_server_definitions(const std::string& kind,
                                       const std::function<Status(Definitions&)>& edit) {
  return parts_->control([&](Ledger& ledger) -> Status {
    Definitions all = ledger.catalog().definitions(kSystemDatabase, kind);
    VARVE_TRY(edit(all));
    return ledger.redefine(kind, all);
  });
}

Definitions Engine::server_definitions(std::string_view kind) const {
  return parts_->published.catalog()->definitions(kSystemDatabase, kind);
}

std::uint64_t Engine::catalog_version() const { return parts_->published.catalog_version(); }

Status Engine::set_cursor(const std::string& name, const std::string& cursor,
                          std::optional<std::string> value) {
  if (cursor.size() + (value ? value->size() : 0) > kMaxCursorBytes) {
    return fail(Code::kLimit, fmt::format("a cursor takes at most {} bytes", kMaxCursorBytes));
  }
  return parts_->control([&](Ledger& ledger) -> Status {
    VARVE_ASSIGN(const Catalog::Entry* entry, ledger.catalog().find(name));
    return ledger.set_cursor(entry->id, cursor, std::move(value));
  });
}

Result<std::optional<std::string>> Engine::cursor(std::string_view name,
                                                  std::string_view cursor) const {
  VARVE_ASSIGN(const Published::Found found, parts_->published.find(name));
  const storage::Cursors& cursors = *found.database->cursors;
  const auto entry = cursors.find(cursor);
  return entry == cursors.end() ? std::nullopt : std::optional(entry->second);
}

Status Engine::checkpoint() {
  VARVE_ASSIGN(const auto term, parts_->term());
  return term->maintenance.keeper().checkpoint();
}

Result<std::uint64_t> Engine::collect_garbage(std::optional<Millis> retention) {
  VARVE_ASSIGN(const auto term, parts_->term());
  return term->maintenance.keeper().collect_garbage(
      retention.value_or(parts_->options.gc_retention));
}

Status Engine::maintain() {
  const auto term = parts_->term();
  return parts_->options.threads || !term ? Status() : (*term)->maintenance.run_once();
}

std::uint64_t Engine::term() const {
  const auto term = parts_->term();
  return term ? (*term)->number : 0;
}

Status Engine::confirm() {
  VARVE_TRY(parts_->confirmed_term());
  return {};
}

Statistics Engine::statistics() const {
  Statistics statistics = {.transactions = parts_->counters.transactions,
                           .refusals = parts_->counters.refusals,
                           .cached_bytes = parts_->shelf->cached_bytes()};
  if (const std::lock_guard lock(parts_->troubles_mutex); !parts_->troubles.empty()) {
    const auto& [work, trouble] = *parts_->troubles.begin();
    statistics.trouble = fmt::format("{}: {}", work, trouble);
  }
  for (const auto& [id, database] : parts_->published.state().databases) {
    if (database->unopened) statistics.trouble = database->unopened->damage.message();
  }
  const auto term = parts_->term();
  if (!term) return statistics;
  const Pipeline::Counters pipeline = (*term)->pipeline.counters();
  Maintenance& maintenance = (*term)->maintenance;
  statistics.epoch = pipeline.epoch;
  statistics.queued_writes = pipeline.queued_writes;
  statistics.journal_syncs = pipeline.syncs;
  statistics.indexing_runs = maintenance.indexer().flushes();
  statistics.checkpoints = maintenance.keeper().checkpoints;
  statistics.gc_runs = maintenance.keeper().collections;
  statistics.swept_blobs = maintenance.keeper().swept_blobs;
  const Status health =
      pipeline.trouble ? std::unexpected(*pipeline.trouble) : maintenance.health();
  if (!health) statistics.trouble = health.error().message();
  return statistics;
}

const Options& Engine::options() const { return parts_->options; }

}  // namespace varve::engine
