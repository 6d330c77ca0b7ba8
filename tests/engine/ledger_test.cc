// Which lone transactions are applied only once they are durable, while new readers wait.
#include "engine/ledger.h"

#include <gtest/gtest.h>

#include "engine/recovery.h"
#include "engine/rig.h"

namespace varve::test {
namespace {

class LoneCommit : public testing::Test {
 protected:
  LoneCommit() {
    must(ledger_.create_system_database());
    must(ledger_.create("a", must(tx::genesis(item_schema(), {}))));
    id_ = must(ledger_.catalog().find("a"))->id;
    created_ = ledger_.take_batch().changes;
  }

  [[nodiscard]] const Db& db() const { return ledger_.find(id_)->db; }

  [[nodiscard]] Transaction prepared(const engine::Write& write) const {
    return must(tx::prepare(db(), write.forms, 0, {})).transaction;
  }

  // Commits the write as the last of a batch.
  bool is_put_off(const engine::Write& write) {
    Transaction transaction = prepared(write);
    must(ledger_.commit_last(id_, transaction));
    const bool put_off = ledger_.unsettled() == id_;
    EXPECT_EQ(db().basis(), put_off ? transaction.t - 1 : transaction.t);
    EXPECT_FALSE(ledger_.take_batch().records.empty());
    ledger_.settle();
    EXPECT_EQ(db().basis(), transaction.t);
    EXPECT_FALSE(ledger_.unsettled().has_value());
    return put_off;
  }

  engine::Options options_;
  engine::Ledger ledger_{engine::empty_state(), options_};
  DatabaseId id_{};
  engine::State created_;
};

TEST_F(LoneCommit, ASmallOneIsPutOffUnlessItFollowsAnotherInItsBatch) {
  EXPECT_TRUE(is_put_off(put_item("a", 1)));
  Transaction first = prepared(put_item("a", 2));
  must(ledger_.commit(id_, first));
  EXPECT_FALSE(is_put_off(put_item("a", 3)));
  EXPECT_TRUE(is_put_off(put_item("a", 4)));
}

TEST_F(LoneCommit, ManyDatomsOrAChangeOfSchemaAreAppliedAtOnce) {
  std::string forms;
  for (int key = 0; key < 100; ++key) forms += fmt::format("{{:item/key {}}}", key);
  EXPECT_FALSE(is_put_off(write_of("a", "[" + forms + "]")));
  EXPECT_FALSE(is_put_off(write_of("a", "[{:db/ident :item/size :db/valueType :db.type/long}]")));
  EXPECT_TRUE(is_put_off(put_item("a", 100)));
}

TEST_F(LoneCommit, NoneIsPutOffWhileTheMemtableHoldsALongText) {
  EXPECT_TRUE(is_put_off(put_item("a", 1, std::string(15 * kKiB, 'x'))));
  EXPECT_FALSE(is_put_off(put_item("a", 2, std::string(17 * kKiB, 'x'))));
  EXPECT_FALSE(is_put_off(put_item("a", 3)));
  ledger_.edit(id_).db.indexes().freeze();
  EXPECT_TRUE(is_put_off(put_item("a", 4)));
  EXPECT_TRUE(is_put_off(put_item("a", 5)));
}

TEST_F(LoneCommit, GoingBackForgetsOneThatWasPutOff) {
  Transaction lost = prepared(put_item("a", 1));
  must(ledger_.commit_last(id_, lost));
  ASSERT_TRUE(ledger_.unsettled().has_value());
  ledger_.reset(created_);
  ledger_.settle();
  EXPECT_EQ(db().basis(), 0U);
  EXPECT_TRUE(ledger_.take_batch().records.empty());
}

}  // namespace
}  // namespace varve::test
