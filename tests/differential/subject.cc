#include "differential/subject.h"

#include "engine/engine.h"
#include "model/convert.h"
#include "support/manual_clock.h"
#include "support/simulated_disk.h"
#include "support/test_db.h"

namespace varve::test {
namespace {

using reference::Committed;
using reference::Id;

Committed as_committed(const Datoms& datoms, const tx::Tempids& tempids) {
  Committed committed;
  for (std::size_t row = 0; row < datoms.size(); ++row) {
    const Datom datom = datoms[row];
    if (in_partition(datom.e, Partition::kSchema)) continue;
    committed.facts.push_back({static_cast<Id>(datom.e), raw(datom.a), to_form(datom.v),
                               static_cast<std::int64_t>(datom.t), datom.added});
  }
  for (const auto& [tempid, e] : tempids) committed.tempids[tempid] = static_cast<Id>(e);
  return committed;
}

class BareSubject final : public Subject {
 public:
  explicit BareSubject(const edn::Form& schema) : db_(schema) {}

  Result<Committed> transact(const edn::Form& forms) override {
    VARVE_ASSIGN(const tx::Prepared prepared, db_.transact(forms));
    return as_committed(prepared.transaction.datoms, prepared.tempids);
  }

  Status perform(const Chore& chore) override {
    chore.name == "merge" ? db_.merge(chore.leaf_rows) : db_.index(chore.leaf_rows);
    return {};
  }

  [[nodiscard]] Db db() const override { return db_.db(); }

 private:
  TestDb db_;
};

class EngineSubject final : public Subject {
 public:
  explicit EngineSubject(const edn::Form& schema) {
    must(open());
    must(engine_->create_database(name_, schema));
  }

  Result<Committed> transact(const edn::Form& forms) override {
    clock_.set(static_cast<Millis>(db().basis() + 1) * 1000);
    VARVE_ASSIGN(const auto receipt, engine_->transact({.database = name_, .forms = forms}));
    return as_committed(receipt.datoms, receipt.tempids);
  }

  Status perform(const Chore& chore) override {
    if (chore.restarts()) return restart(chore.name == "power loss");
    if (chore.name == "checkpoint") return engine_->checkpoint();
    if (chore.name == "fork") return move_to_fork();
    if (chore.name == "index") {
      VARVE_TRY(engine_->index_now(name_));
    } else if (chore.name == "gc") {
      VARVE_TRY(engine_->collect_garbage(0));
    } else {
      clock_.advance(600'000);
      VARVE_TRY(engine_->maintain());
    }
    return {};
  }

  [[nodiscard]] Db db() const override { return must(engine_->snapshot(name_))->db; }

 private:
  Status open() {
    // The cache is small, so that queries evict what they read.
    const engine::Options options{.cache_bytes = 16 * kKiB,
                                  .threads = false,
                                  .fs = &disk_,
                                  .clock = &clock_,
                                  .random = &random_};
    VARVE_ASSIGN(engine_, engine::Engine::open("/data", options));
    return {};
  }

  Status restart(bool lose_power) {
    if (lose_power) {
      disk_.lose_power();
    } else {
      VARVE_TRY(engine_->close());
    }
    engine_.reset();
    disk_.restart();
    return open();
  }

  Status move_to_fork() {
    const std::string original = std::exchange(name_, name_ + "f");
    VARVE_TRY(engine_->fork_database(original, name_, std::nullopt));
    VARVE_TRY(engine_->delete_database(original));
    return {};
  }

  SimulatedDisk disk_;
  ManualClock clock_{0};
  Random random_{1};
  std::string name_ = "db";
  std::unique_ptr<engine::Engine> engine_;
};

}  // namespace

std::unique_ptr<Subject> bare_subject(const edn::Form& schema) {
  return std::make_unique<BareSubject>(schema);
}

std::unique_ptr<Subject> engine_subject(const edn::Form& schema) {
  return std::make_unique<EngineSubject>(schema);
}

}  // namespace varve::test
