#include "transfer/backup/fixture.h"

namespace varve::test {
namespace {

class Backup : public testing::Test {
 protected:
  Backup() { stock(rig_); }

  Rig rig_;
  SimulatedDisk vault_;
};

TEST_F(Backup, RestoresHistoryKeysAndPolicyButNotCursorsOrIdentity) {
  must(rig_.engine->set_index_policy("shop", [](auto& policy) { policy.backoff = 9; }));
  must(rig_.engine->set_cursor("shop", "sink", "t 3"));
  engine::Write keyed = put_item("shop", 100);
  keyed.key = "once";
  const engine::Receipt receipt = must(rig_.engine->transact(keyed));
  must(back_up(rig_, "shop", vault_));

  Rig other(1);
  other.open();
  EXPECT_EQ(must(restore(other, {"shop"}, vault_)), receipt.t);
  other.crash();
  other.open();
  EXPECT_EQ(contents(other, "shop"), contents(rig_, "shop"));
  EXPECT_EQ(must(other.engine->index_policy("shop")).backoff, 9U);
  EXPECT_EQ(must(other.engine->cursor("shop", "sink")), std::nullopt);
  EXPECT_NE(must(other.engine->snapshot("shop"))->id, must(rig_.engine->snapshot("shop"))->id);

  const engine::Receipt again = must(other.engine->transact(keyed));
  EXPECT_TRUE(again.repeated);
  EXPECT_EQ(again.tempids, receipt.tempids);
  EXPECT_EQ(other.problems(), "");
}

TEST_F(Backup, ARestoredDatabaseBeginsATimeline) {
  must(back_up(rig_, "shop", vault_));
  const T t = must(restore(rig_, {"copy"}, vault_));
  churn(rig_, "shop", 1);
  churn(rig_, "copy", 1);
  EXPECT_TRUE(must(rig_.db("copy").has_passed(must(rig_.db("shop").position(t)))));
  EXPECT_FALSE(must(rig_.db("copy").has_passed(must(rig_.db("shop").position(t + 1)))));
}

TEST_F(Backup, StopsAtEveryTAndTimeAsAForkWould) {
  must(back_up(rig_, "shop", vault_));
  for (T t = 0; t <= rig_.db("shop").basis(); ++t) {
    SCOPED_TRACE(t);
    must(rig_.engine->fork_database("shop", "fork", t));
    Rig other(t);
    other.open();
    ASSERT_EQ(must(restore(other, {"by-t"}, vault_, {.last = t})), t);
    ASSERT_EQ(contents(other, "by-t"), contents(rig_, "fork"));
    const auto by_time =
        restore(other, {"by-time"}, vault_, {.latest = rig_.db("fork").instant() + 999});
    if (t == 0) {
      EXPECT_TRUE(fails_with(by_time, Code::kInvalid, "later than that time"));
    } else {
      EXPECT_EQ(must(by_time), t);
    }
    churn(other, "by-t", 3);
    must(other.engine->index_now("by-t"));
    ASSERT_EQ(other.problems(), "");
    must(rig_.engine->delete_database("fork"));
  }
}

TEST_F(Backup, CopiesOnlyWhatTheTargetLacks) {
  const auto first = must(back_up(rig_, "shop", vault_));
  const std::string before = contents(rig_, "shop");
  EXPECT_EQ(first.copied_files, vault_.files().size() - 2);  // the lock and the manifest
  EXPECT_EQ(must(back_up(rig_, "shop", vault_)).copied_files, 0U);
  churn(rig_, "shop", 1);
  const auto third = must(back_up(rig_, "shop", vault_));
  EXPECT_EQ(third.copied_files, 2U);  // a run and a chunk
  EXPECT_LT(third.copied_bytes, first.copied_bytes);
  EXPECT_EQ(restored(vault_), contents(rig_, "shop"));
  EXPECT_EQ(restored(vault_, {"shop", {}, 1}), before);
}

TEST_F(Backup, KeepsItsBlobsFromTheCollectorUntilItEnds) {
  const std::string before = contents(rig_, "shop");
  auto backup = must(transfer::open_backup(*rig_.engine, "shop"));
  churn(rig_, "shop", 40);
  must(rig_.engine->delete_database("shop"));
  must(rig_.engine->collect_garbage(0));
  const auto report = must(must(open_target(vault_, true)).add(*backup));
  EXPECT_EQ(restored(vault_), before);
  backup = nullptr;
  EXPECT_EQ(must(rig_.engine->collect_garbage(0)), report.copied_files);
}

TEST_F(Backup, RestoresWhereItsBlobsAreOrWere) {
  const std::string before = contents(rig_, "shop");
  must(back_up(rig_, "shop", vault_));
  must(restore(rig_, {"beside"}, vault_));
  must(rig_.engine->delete_database("shop"));
  const auto source = must(open_target(vault_));
  const auto collect = [&](const auto&) {
    must(rig_.engine->collect_garbage(0));
    return Status();
  };
  must(restore(rig_, "shop", *must(source.read({1, "shop"}, collect))));
  must(rig_.engine->collect_garbage(0));
  rig_.crash();
  rig_.open();
  EXPECT_EQ(contents(rig_, "shop"), before);
  EXPECT_EQ(contents(rig_, "beside"), before);
  EXPECT_EQ(rig_.problems(), "");
}

TEST_F(Backup, RefusesANameThatIsTakenEvenAtTheLastMoment) {
  must(back_up(rig_, "shop", vault_));
  const auto files = rig_.files("store");
  EXPECT_TRUE(fails_with(restore(rig_, {"shop"}, vault_), Code::kConflict, "already exists"));
  EXPECT_TRUE(fails_with(restore(rig_, {"../x"}, vault_), Code::kInvalid, "not a valid"));
  const auto source = must(open_target(vault_));
  const auto take_name = [&](const auto&) {
    must(rig_.engine->create_database("late", item_schema()));
    return Status();
  };
  EXPECT_TRUE(fails_with(restore(rig_, "late", *must(source.read({1, "shop"}, take_name))),
                         Code::kConflict, "already exists"));
  EXPECT_EQ(rig_.db("late").basis(), 0U);
  EXPECT_EQ(rig_.files("store"), files);
}

TEST_F(Backup, KeepsDatabasesAndHistoriesOfOneNameApart) {
  const std::string original = contents(rig_, "shop");
  must(back_up(rig_, "shop", vault_));
  must(rig_.engine->delete_database("shop"));
  must(restore(rig_, {"shop"}, vault_, {.last = 10}));
  churn(rig_, "shop", 2);
  must(back_up(rig_, "shop", vault_));
  must(rig_.engine->create_database("empty", item_schema()));
  must(back_up(rig_, "empty", vault_));

  EXPECT_EQ(restored(vault_), contents(rig_, "shop"));
  EXPECT_EQ(restored(vault_, {"old", {}, 1}), original);
  EXPECT_EQ(restored(vault_, {"empty"}), contents(rig_, "empty"));
  EXPECT_EQ(restored(vault_, {"empty", "shop"}), contents(rig_, "shop"));
  const auto source = must(open_target(vault_));
  EXPECT_TRUE(fails_with(source.choose({"new"}), Code::kNotFound, "only of empty, shop"));
  EXPECT_TRUE(fails_with(source.choose({"new", "shop", 3}), Code::kNotFound, "only of empty"));
  EXPECT_TRUE(fails_with(source.choose({"shop", {}, 4}), Code::kNotFound, "no backup 4"));
}

TEST_F(Backup, WorksOnAFullDiskAndRestoresWithinTheMemtable) {
  churn(rig_, "shop", 100);
  rig_.open();
  churn(rig_, "shop", 100);
  rig_.disk.set_capacity(rig_.disk.used());
  const T indexed = must(rig_.engine->snapshot("shop"))->index_basis;
  must(back_up(rig_, "shop", vault_));
  ASSERT_EQ(must(rig_.engine->snapshot("shop"))->index_basis, indexed);

  Rig other(1);
  other.options.memtable_bytes = 16 * kKiB;
  other.open();
  must(restore(other, {"shop"}, vault_));
  EXPECT_GT(must(other.engine->snapshot("shop"))->index_basis, indexed + 50);
  EXPECT_EQ(contents(other, "shop"), contents(rig_, "shop"));
  EXPECT_EQ(other.problems(), "");
}

TEST_F(Backup, TakesEveryTypeOfValueAndLargeTrees) {
  std::string schema;
  for (const char* type : {"uuid", "bigint", "bigdec", "tuple", "bytes", "double", "keyword"}) {
    schema += fmt::format("{{:db/ident :all/{0} :db/valueType :db.type/{0} :db/index true}}", type);
  }
  must(rig_.engine->transact(write_of("shop", "[" + schema + "]")));
  for (int round = 0; round < 3; ++round) {
    std::string rows;
    for (int n = 0; n < 1500; ++n) {
      rows += fmt::format(
          R"({{:item/key {0} :all/bigint -1{0}00N :all/bigdec {1}.{0}0M :all/double {0}.5
              :all/tuple [{0} nil "a\u0000" [1.50M :k]] :all/keyword :k{1} :all/bytes #bytes "00ff"
              :all/uuid #uuid "00000000-0000-0000-0000-{0:012}"}})",
          n, round);
    }
    must(rig_.engine->transact(write_of("shop", "[" + rows + "]")));
    if (round == 1) must(rig_.engine->index_now("shop"));
  }
  must(back_up(rig_, "shop", vault_));
  EXPECT_TRUE(restored(vault_) == contents(rig_, "shop"));
}

TEST_F(Backup, OneWriterAtATimeWhoLeavesOtherFilesAlone) {
  must(vault_.make_folder(kTarget));
  must(replace_file(vault_, kTarget, "draft.tmp", "mine"));
  EXPECT_TRUE(fails_with(must(open_target(vault_)).list(), Code::kNotFound, "no backup here"));
  must(back_up(rig_, "shop", vault_));
  EXPECT_EQ(must(read_file(vault_, "vault/draft.tmp")), "mine");
  const auto first = must(open_target(vault_, true));
  EXPECT_TRUE(fails_with(back_up(rig_, "shop", vault_), Code::kBusy, kTarget));
  EXPECT_EQ(problems(vault_), "");
}

}  // namespace
}  // namespace varve::test
