#pragma once

#include "engine/rig.h"
#include "transfer/backup/target.h"

namespace varve::test {

inline constexpr const char* kTarget = "vault";

// Updates, retractions, refs and keys, a second apart.
inline void churn(Rig& rig, const std::string& database, int count) {
  for (int left = count; left > 0; --left) {
    rig.clock.advance(1000);
    const auto n = static_cast<int>(rig.db(database).basis());
    engine::Write write = write_of(
        database, fmt::format(R"([{{:item/key {} :item/text "v{}" :item/next {{:item/key {}}}}}])",
                              n % 7, n, n % 5 + 10));
    write.key = fmt::format("key {}", n);
    must(rig.engine->transact(std::move(write)));
  }
}

// A database "shop" with two stored runs, a stored log, and transactions that are in neither.
inline void stock(Rig& rig) {
  rig.open_with("shop");
  churn(rig, "shop", 30);
  must(rig.engine->index_now("shop"));
  must(rig.engine->checkpoint());
  churn(rig, "shop", 5);
}

// All that users can read of a database, under whatever name.
inline std::string contents(const Rig& rig, const std::string& database) {
  const auto snapshot = must(rig.engine->snapshot(database));
  const Db& db = snapshot->db;
  std::string text = fmt::format("{} {} {}\n", db.basis(), db.next_entity(), db.instant());
  const auto add = [&](const Datom& datom) { text += describe(datom) + "\n"; };
  must(db.scan({}).for_each(add));
  must(db.history().scan({}).for_each(add));
  must(log::Feed(*snapshot->log, 0).for_each([&](const Transaction& transaction) {
    for (std::size_t row = 0; row < transaction.datoms.size(); ++row) add(transaction.datoms[row]);
    return Status();
  }));
  return text;
}

inline Result<transfer::BackupTarget> open_target(FileSystem& disk, bool to_write = false) {
  using Access = transfer::BackupTarget::Access;
  return transfer::BackupTarget::open(disk, kTarget, to_write ? Access::kWrite : Access::kRead);
}

inline Result<transfer::BackupReport> back_up(Rig& rig, const std::string& name, FileSystem& disk) {
  VARVE_ASSIGN(const auto backup, transfer::open_backup(*rig.engine, name));
  VARVE_ASSIGN(auto target, open_target(disk, true));
  return target.add(*backup);
}

struct Until {
  T last = UINT64_MAX;
  Millis latest = INT64_MAX;
};

inline Result<T> restore(Rig& rig, const std::string& name, transfer::Backup& backup,
                         Until until = {}) {
  const auto read = [&](const transfer::BackupFile& file) { return backup.read(file); };
  return rig.engine->restore_database(
      {name, backup.manifest().image, read, until.last, until.latest}, Cancellation());
}

inline Result<T> restore(Rig& rig, const transfer::BackupChoice& choice, FileSystem& disk,
                         Until until = {}) {
  VARVE_ASSIGN(const auto source, open_target(disk));
  VARVE_ASSIGN(const auto entry, source.choose(choice));
  VARVE_ASSIGN(const auto backup, source.read(entry));
  return restore(rig, choice.database, *backup, until);
}

// What a backup gives when it is restored to a new folder, which must then pass a check.
inline std::string restored(FileSystem& disk, const transfer::BackupChoice& choice = {"shop"}) {
  Rig rig(99);
  rig.open();
  must(restore(rig, choice, disk));
  std::string text = contents(rig, choice.database);
  EXPECT_EQ(rig.problems(), "");
  return text;
}

// What verifying a target finds.
inline std::string problems(FileSystem& disk) {
  std::string text;
  for (const auto& health : must(must(open_target(disk)).verify())) {
    for (const Error& problem : health.problems) text += problem.message() + "\n";
  }
  return text;
}

}  // namespace varve::test
