#include "sync/changes.h"

#include <algorithm>
#include <deque>
#include <mutex>

#include "sync/codegen.h"
#include "sync/devices.h"
#include "sync/merge.h"
#include "sync/migrations.h"

namespace varve::sync {
namespace {

// Spares each upload the parsing of every rule. A layout keeps its schema alive, so the schema's
// address tells which database it is of. Threads: any.
class RecentLayouts {
 public:
  Result<Stage> present(const Db& db) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(
        layouts_, [&](const auto& layout) { return layout->schema.get() == &db.schema(); });
    const auto known = found != layouts_.end() ? *found : nullptr;
    VARVE_ASSIGN(Stage stage, Stage::at(db, db.basis(), known));
    if (stage.layout == known) return stage;
    if (layouts_.size() == kMostLayouts) layouts_.pop_back();
    layouts_.push_front(stage.layout);
    return stage;
  }

 private:
  static constexpr std::size_t kMostLayouts = 32;

  std::mutex mutex_;
  std::deque<std::shared_ptr<const Layout>> layouts_;
};

Status append_change(const Db& db, const v1::SyncChange& change, Transaction& transaction) {
  switch (change.change_case()) {
    case v1::SyncChange::kEnable:
      return enable_table(db, change.enable(), transaction);
    case v1::SyncChange::kDisable:
      return disable_table(db, change.disable(), transaction);
    case v1::SyncChange::kRevoke:
      return revoke_device(db, change.revoke(), transaction);
    case v1::SyncChange::kGreeting:
      return greet_device(db, change.greeting(), transaction);
    case v1::SyncChange::kSubscriptions:
      return change_subscriptions(db, change.subscriptions(), transaction);
    default:
      return fail(Code::kInvalid, "the request names no change");
  }
}

std::vector<engine::Write> writes_for(const engine::Engine& engine, v1::SyncChange change) {
  std::vector<engine::Write> writes(1);
  writes[0].database = change.database();
  writes[0].compute = [change = std::move(change), &limits = engine.options().limits](const Db& db,
                                                                                      Millis now) {
    return prepare_change(db, change, now, limits);
  };
  return writes;
}

Result<v1::SyncOutcome> outcome_of(engine::Receipts receipts) {
  VARVE_ASSIGN(const engine::Receipt receipt, std::move(receipts.front()));
  v1::SyncOutcome outcome;
  outcome.set_t(receipt.t);
  outcome.set_committed(!receipt.datoms.empty());
  return outcome;
}

}  // namespace

Result<std::optional<tx::Prepared>> prepare_change(const Db& db, const v1::SyncChange& change,
                                                   Millis now, const Limits& limits) {
  if (change.has_upload()) {
    static RecentLayouts recent;
    VARVE_ASSIGN(const Stage stage, recent.present(db));
    return merge_upload(stage, change.upload(), now, limits);
  }
  VARVE_ASSIGN(tx::Prepared prepared, tx::prepare(db, tx::Operations(), now, limits));
  const std::size_t empty = prepared.transaction.datoms.size();
  VARVE_TRY(append_change(db, change, prepared.transaction));
  if (prepared.transaction.datoms.size() == empty) return std::nullopt;
  return prepared;
}

void submit_change(engine::Engine& engine, v1::SyncChange change, ChangeDone done) {
  engine.submit(writes_for(engine, std::move(change)),
                [done = std::move(done)](engine::Receipts receipts) {
                  done(outcome_of(std::move(receipts)));
                });
}

Result<v1::SyncOutcome> make_change(engine::Engine& engine, v1::SyncChange change,
                                    std::string author) {
  std::vector<engine::Write> writes = writes_for(engine, std::move(change));
  writes[0].author = std::move(author);
  return outcome_of(engine.transact(std::move(writes)));
}

Result<v1::SyncDescription> describe(const Db& db) {
  v1::SyncDescription description;
  VARVE_ASSIGN(auto tables, enabled_tables(db));
  for (v1::SyncedTable& table : tables) *description.add_tables() = std::move(table);
  VARVE_ASSIGN(const auto migrations, migrations_from(db, 0));
  if (!migrations.empty()) description.set_schema_version(migrations.back().version());
  VARVE_ASSIGN(const Stage stage, Stage::at(db, db.basis()));
  description.set_client_module(client_module(*stage.layout));
  return description;
}

}  // namespace varve::sync
