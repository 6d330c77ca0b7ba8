#pragma once

#include <memory>
#include <string_view>

#include "db/db.h"
#include "edn/text.h"
#include "index/run_writer.h"
#include "support/expect.h"
#include "support/memory_store.h"
#include "tx/prepare.h"

namespace varve::test {

// A database with no engine around it. Transaction t happens at t seconds.
class TestDb {
 public:
  // A vector of attribute maps.
  explicit TestDb(const edn::Form& schema) { db_.apply(must(tx::genesis(schema, limits))); }
  explicit TestDb(std::string_view schema) : TestDb(must(edn::read(schema))) {}

  Result<tx::Prepared> transact(const edn::Form& forms) {
    auto prepared = tx::prepare(db_, forms, static_cast<Millis>(db_.basis() + 1) * 1000, limits);
    if (prepared) db_.apply(prepared->transaction);
    return prepared;
  }
  Result<tx::Prepared> transact(std::string_view forms) { return transact(must(edn::read(forms))); }

  // Moves the memtable into a stored run of its own. Small leaves give a few datoms a deep tree.
  void index(std::size_t leaf_rows = 4) { store_last(1, leaf_rows); }
  // Puts everything into one stored run.
  void merge(std::size_t leaf_rows = 4) { store_last(SIZE_MAX, leaf_rows); }

  [[nodiscard]] const Db& db() const { return db_; }

  Limits limits;

 private:
  void store_last(std::size_t count, std::size_t leaf_rows) {
    db_.indexes().freeze();
    const auto runs = db_.indexes().runs();
    db_.indexes().replace(must(index::write_run(runs.last(std::min(count, runs.size())),
                                                db_.schema(), *shelf_, {.leaf_rows = leaf_rows})));
  }

  std::shared_ptr<blob::Shelf> shelf_ = memory_shelf();
  Db db_;
};

}  // namespace varve::test
