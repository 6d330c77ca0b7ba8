#include "sync/merge_rig.h"

namespace varve::test {
namespace {

constexpr std::string_view kAccountSchema = R"([
  {:db/ident :account/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :account/email :db/valueType :db.type/string :db/unique :db.unique/identity}
  {:db/ident :account/name :db/valueType :db.type/string :varve/required true}
  {:db/ident :account/age :db/valueType :db.type/long}
  {:db/ident :account/secret :db/valueType :db.type/string :db/unique :db.unique/value}
  {:db/ident :account/pair :db/valueType :db.type/tuple
   :db/tupleAttrs [:account/name :account/age] :db/unique :db.unique/identity}
  {:db/ident :bill/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :bill/account :db/valueType :db.type/ref :varve/refersTo :account/id}
  {:db/ident :box/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :box/link :db/valueType :db.type/ref}
  {:db/ident :box/part :db/valueType :db.type/ref :db/isComponent true}
  {:db/ident :box/payers :db/valueType :db.type/ref :db/cardinality :db.cardinality/many
   :varve/refersTo :account/id :varve/onDelete :nullify}
  {:db/ident :box/data :db/valueType :db.type/bytes}])";

class MergeRefusals : public testing::Test {
 protected:
  MergeRefusals() {
    must(rig_.enable("account", "true", "true", {"email", "name", "age"}));
    must(rig_.transact(R"([
      {:account/id 771 :account/email "one@x" :account/name "Ada" :account/secret "hush"}
      {:db/id "two" :account/id 772 :account/email "two@x" :account/name "Bea"}
      {:bill/id 991 :bill/account "two"}])"));
    seen_ = {rig_.server_tag()};
  }

  // Nothing but the refusal is committed, and its reason shows nothing that it should not.
  testing::AssertionResult refuses(UploadDraft draft, std::string_view code,
                                   std::string_view reason) {
    draft.insert("box", with_id(404));
    const std::string outcome = rig_.send(draft);
    const std::string& said = rig_.refusal.reason();
    if (outcome != code || !said.contains(reason)) {
      return testing::AssertionFailure() << outcome << ": " << said;
    }
    for (const char* leak : {"77", "99", "879609", "@x", "Ada", "Bea", "secret", "hush", "bill"}) {
      if (said.contains(leak)) return testing::AssertionFailure() << "it leaks: " << said;
    }
    const EntityId device = must(sync::active_device(rig_.db(), draft.upload.device())).entity;
    for (std::size_t i = 0; i < rig_.last().datoms.size(); ++i) {
      const AttrId a = rig_.last().datoms.a[i];
      const bool tags_row = a == builtin::kMergeTags && rig_.last().datoms.e[i] != device;
      if (a != builtin::kTxInstant && (!is_hidden(a) || tags_row)) {
        return testing::AssertionFailure() << "it wrote attribute " << raw(a);
      }
    }
    return testing::AssertionSuccess();
  }

  UploadDraft change(int id, const SentRow& changes) {
    return rig_.from("a").update("account", with_id(id), changes, seen_);
  }

  MergeRig rig_{kAccountSchema, {"box"}};
  sync::Tags seen_;
};

TEST_F(MergeRefusals, AnIdentityThatIsTakenNeverUpserts) {
  const SentRow taken = with_id(3, {{"email", "one@x"}, {"name", "c"}});
  EXPECT_TRUE(refuses(rig_.from("a").insert("account", taken), "unique", "in column email"));
  EXPECT_EQ(rig_.refusal.table(), "account");
  EXPECT_TRUE(refuses(rig_.from("a")
                          .insert("account", with_id(3, {{"email", "e"}, {"name", "c"}}))
                          .insert("account", with_id(4, {{"email", "e"}, {"name", "d"}})),
                      "unique", "in column email"));
  EXPECT_TRUE(refuses(change(772, {{"email", "one@x"}}), "unique", "in column email"));
  EXPECT_TRUE(refuses(rig_.from("a").insert("account", with_id(3, {{"name", "Ada"}})), "unique",
                      "together"));
}

TEST_F(MergeRefusals, UniqueValuesMayChangeHandsWithinAnUpload) {
  EXPECT_EQ(rig_.send(change(771, {{"email", "two@x"}})
                          .update("account", with_id(772), {{"email", "one@x"}}, seen_)),
            "ok");
  EXPECT_EQ(rig_.rows("account"), "771 two@x Ada - hush; 772 one@x Bea - -");
  EXPECT_EQ(rig_.send(rig_.from("a")
                          .insert("account", with_id(3, {{"email", "two@x"}, {"name", "Ada"}}))
                          .remove("account", with_id(771))),
            "ok");
  EXPECT_EQ(rig_.rows("account"), "3 two@x Ada - -; 772 one@x Bea - -");
}

TEST_F(MergeRefusals, AnUnlistedColumnIsNeitherWrittenNorNamed) {
  EXPECT_TRUE(refuses(change(771, {{"secret", "mine"}}), "table", "not synced"));
  const std::string reason = rig_.refusal.reason();
  EXPECT_TRUE(refuses(change(771, {{"unknown", "mine"}}), "table", reason));
  const SentRow row = with_id(771, {{"name", "Al"}, {"secret", {}}});
  EXPECT_EQ(rig_.send(rig_.from("a").insert("account", row)), "ok");
  EXPECT_EQ(rig_.held("account")["771"].text, "771 one@x Al - hush");

  must(rig_.transact("[[:db/retractEntity [:account/id 771]]]"));
  must(rig_.transact(R"([{:account/id 772 :account/secret "hush"}])"));
  EXPECT_TRUE(refuses(change(771, {{"age", "3"}}), "unique", "a column that is not synced"));
}

TEST_F(MergeRefusals, ValuesMustSuitTheirColumns) {
  EXPECT_TRUE(refuses(change(771, {{"age", "old"}}), "type", "column age: expected"));
  EXPECT_TRUE(refuses(rig_.from("a").insert("account", with_id(3)), "required", "column name"));
  EXPECT_TRUE(
      refuses(rig_.from("a").update("account", with_id(771, {{"name", "x"}}), {{"name", {}}}),
              "required", "column name"));
}

TEST_F(MergeRefusals, ARetiredColumnOnlyLosesValues) {
  must(rig_.transact("[[:db/add :account/email :db/retired true]]"));
  EXPECT_TRUE(refuses(change(771, {{"email", "new"}}), "type", "column email is retired"));
  const SentRow same = with_id(771, {{"email", "one@x"}});
  EXPECT_EQ(rig_.send(rig_.from("a").insert("account", same)), "ok");
  must(rig_.transact("[[:db/retractEntity [:account/id 771]]]"));
  EXPECT_EQ(rig_.send(change(771, {{"age", "3"}})), "ok");
  EXPECT_EQ(rig_.held("account")["771"].text, "771 - Ada 3 hush");
}

TEST_F(MergeRefusals, KeysAreWholeAndNeverChange) {
  EXPECT_TRUE(refuses(change(771, {{"id", "5"}}), "key", "cannot change"));
  EXPECT_TRUE(refuses(rig_.from("a").insert("account", {{"id", {}}}), "key", "NULL"));
  EXPECT_TRUE(refuses(rig_.from("a").insert("account", {{"name", "x"}}), "key", "lacks"));
  EXPECT_TRUE(refuses(rig_.from("a").remove("account", {{"id", "x"}}), "type", "column id"));
}

TEST_F(MergeRefusals, OnlyEnabledTablesTakeWrites) {
  EXPECT_TRUE(refuses(rig_.from("a").insert("bill", with_id(1)), "table", "not synced"));
  EXPECT_EQ(rig_.send(rig_.from("a").remove("varve_refusals", with_id(1))), "ok");
  must(rig_.disable("account"));
  EXPECT_TRUE(refuses(change(771, {{"age", "3"}}), "table", "not synced"));
}

TEST_F(MergeRefusals, MalformedOpsAreRefused) {
  using Op = v1::Upload::Op;
  const std::vector<std::function<void(Op&)>> harms = {
      [](Op& op) { op.clear_row(); },
      [](Op& op) { op.mutable_row()->add_values("more"); },
      [](Op& op) { op.mutable_row()->clear_nulls(); },
      [](Op& op) { op.mutable_old_row()->clear_values(); },
      [](Op& op) { op.set_kind(static_cast<Op::Kind>(9)); },
  };
  for (const auto& harm : harms) {
    UploadDraft draft = change(771, {{"age", "3"}});
    harm(*draft.upload.mutable_ops(0));
    EXPECT_TRUE(refuses(draft, "type", "malformed"));
  }
  UploadDraft lost = change(771, {{"age", "3"}});
  lost.upload.mutable_ops(0)->set_table(UINT32_MAX);
  EXPECT_TRUE(refuses(lost, "table", "no table"));
  UploadDraft twice = change(771, {{"age", "3"}});
  twice.upload.mutable_tables(0)->set_columns(0, "id");
  EXPECT_TRUE(refuses(twice, "type", "twice"));
}

TEST_F(MergeRefusals, ForeignKeysNeedTheirRows) {
  EXPECT_TRUE(refuses(rig_.from("a").remove("account", with_id(772), seen_), "reference",
                      "other rows refer"));
  const auto box = [&](const char* payers) {
    return rig_.from("a").insert("box", with_id(1, {{"payers", payers}}));
  };
  EXPECT_TRUE(refuses(box("[771,3]"), "reference", "column payers"));
  EXPECT_EQ(rig_.send(box("[771,3]").insert("account", with_id(3, {{"name", "c"}}))), "ok");
  EXPECT_EQ(rig_.rows("box"), "1 - - [3,771] -");
  must(rig_.enable("bill"));
  EXPECT_TRUE(refuses(rig_.from("a").insert("bill", with_id(1, {{"account", "8"}})), "reference",
                      "column account refers to a row of account that does not exist"));
}

TEST_F(MergeRefusals, PlainRefsNameWhatExistsAndComponentsCannotBeTaken) {
  const std::string other = std::to_string(raw(rig_.held("account")["771"].entity));
  const std::string next =
      std::to_string(raw(entity_id(Partition::kUser, rig_.db().next_entity())));
  const std::string device = std::to_string(raw(must(sync::active_device(rig_.db(), "b")).entity));
  for (const std::string& id :
       {next, device, std::string("-1"), std::to_string(tx::kFirstTempid)}) {
    EXPECT_TRUE(refuses(rig_.from("a").insert("box", with_id(1, {{"link", id}})), "reference",
                        "does not exist"));
  }
  EXPECT_TRUE(refuses(rig_.from("a").insert("box", with_id(1, {{"part", other}})), "reference",
                      "components"));
  EXPECT_EQ(rig_.send(rig_.from("a").insert("box", with_id(1, {{"link", other}}))), "ok");

  must(rig_.transact("[{:box/id 1 :box/part [:account/id 771]}]"));
  EXPECT_EQ(rig_.send(rig_.from("a").remove("box", with_id(1), rig_.tags("box", "1"))), "ok");
  EXPECT_EQ(rig_.rows("box"), "");
  EXPECT_EQ(rig_.held("account").size(), 2);
  must(rig_.transact("[[:db/retractEntity [:account/id 771]]]"));
  EXPECT_EQ(rig_.send(rig_.from("a").update("box", with_id(1), {{"data", "d"}})), "ok");
  EXPECT_EQ(rig_.rows("box"), "1 - - - d");
}

TEST_F(MergeRefusals, TheRefusalHoldsWhatWasWritten) {
  rig_.send(change(771, {{"age", "\"\xff"}})
                .compensate("account", with_id(772))
                .insert("box", with_id(1, {{"data", "ab"}}))
                .remove("no\"such", {{"k", "a\nb"}}));
  EXPECT_EQ(rig_.refusal.arrived(), rig_.db().instant());
  EXPECT_EQ(rig_.refusal.writes(),
            R"([{"op":"update","table":"account","row":{"age":"\\x22ff","id":"771"},)"
            R"("old":{"age":null,"id":"771"}},)"
            R"({"op":"insert","table":"box","row":{"data":"\\x6162","id":"1"}},)"
            R"({"op":"delete","table":"no\"such","row":{"k":"a\nb"}}])");
}

TEST_F(MergeRefusals, LimitsHoldForTheUploadAndItsRefusal) {
  rig_.limits.max_transaction_bytes = 64 * kKiB;
  rig_.limits.max_value_bytes = 8 * kKiB;
  EXPECT_TRUE(refuses(change(771, {{"email", std::string(5000, 'e')}}), "limit",
                      "--max-indexed-value-bytes"));
  EXPECT_TRUE(refuses(change(771, {{"name", std::string(9000, 'n')}}), "limit", "column name"));
  EXPECT_TRUE(rig_.refusal.writes().contains(R"("name":{"omitted_bytes":9000})"));
  // Too many bytes with their tags, without them, and too many rows to read.
  for (const int rows : {1500, 2730, 9000}) {
    UploadDraft many = rig_.from("a");
    for (int id = 1000; id < 1000 + rows - 1; ++id) many.insert("box", with_id(id));
    EXPECT_TRUE(refuses(many, "limit", "--max-transaction-bytes"));
    EXPECT_LT(rig_.refusal.writes().size(), 9 * kKiB);
    EXPECT_TRUE(rig_.refusal.writes().contains(R"(},{"omitted":)"));
  }
}

TEST_F(MergeRefusals, AnArrayOfTooManyValuesIsNotParsed) {
  rig_.limits.max_transaction_bytes = 64 * kKiB;
  const auto with_payers = [&](const std::string& payers) {
    return rig_.from("a").insert("box", with_id(1, {{"payers", payers}}));
  };
  const std::string brackets(9000, '[');
  EXPECT_TRUE(refuses(with_payers(brackets), "limit", "--max-transaction-bytes"));
  EXPECT_TRUE(refuses(with_payers("[\"\\\"" + brackets + "\"]"), "type", "column payers"));
}

TEST(MergeRules, HoldForTheOldTheNewAndTheRevivedRow) {
  MergeRig rig = project_rig();
  const sync::Tags seen = rig.tags("task", "1");
  must(rig.enable("task", "true", "owner = auth.sub"));
  const auto give = [&](const char* device, const char* owner) {
    return rig.send(rig.from(device).update("task", with_id(1), {{"owner", owner}}, seen));
  };
  EXPECT_EQ(give("b", "bob"), "rule");
  EXPECT_EQ(give("a", "bob"), "rule");
  EXPECT_EQ(rig.send(rig.from("b").remove("task", with_id(1), seen)), "rule");
  EXPECT_EQ(rig.send(rig.from("b").insert("task", with_id(1, {{"owner", "bob"}}))), "rule");
  EXPECT_EQ(rig.send(rig.from("b").insert("task", with_id(2, {{"owner", "ann"}}))), "rule");
  EXPECT_EQ(rig.send(rig.from("a").remove("task", with_id(1), seen)), "ok");
  EXPECT_EQ(give("b", "bob"), "rule");
  EXPECT_EQ(give("a", "ann"), "ok");
  EXPECT_EQ(rig.rows("task"), "1 1 - ann");
  must(rig.enable("task", "true", std::nullopt));
  EXPECT_EQ(give("a", "ann"), "rule");
}

TEST(MergeRules, ADeleteCannotReachATableThatIsNotEnabled) {
  MergeRig rig(kProjectSchema, {"org"});
  must(rig.transact(R"([{:db/id "o" :org/id 1} {:org/id 2} {:project/id 1 :project/org "o"}])"));
  const sync::Tags seen = {rig.server_tag()};
  const auto remove = [&](int id) {
    return rig.send(rig.from("a").remove("org", with_id(id), seen));
  };
  EXPECT_EQ(remove(1), "rule");
  EXPECT_EQ(rig.refusal.table(), "org");
  EXPECT_FALSE(rig.refusal.reason().contains("project"));
  EXPECT_EQ(remove(2), "ok");
  must(rig.enable("project"));
  must(rig.disable("project"));
  EXPECT_EQ(remove(1), "rule");
  must(rig.enable("project", std::nullopt, "true"));
  EXPECT_EQ(remove(1), "ok");
  EXPECT_EQ(rig.rows("project"), "");
}

TEST_F(MergeRefusals, ADeleteCannotNullifyInATableThatIsNotEnabled) {
  must(rig_.transact("[{:box/id 1 :box/payers [[:account/id 771]]}]"));
  must(rig_.disable("box"));
  EXPECT_EQ(rig_.send(rig_.from("a").remove("account", with_id(771), seen_)), "rule");
}

TEST(MergeRules, AWriteCannotMakeARowReadableToItsUser) {
  MergeRig rig = project_rig();
  must(rig.enable("org", "owner = auth.sub", "true"));
  const auto change = [&](const char* device, const char* table, const SentRow& changes) {
    return rig.send(
        rig.from(device).update(table, with_id(1, {{changes.begin()->first, "0"}}), changes));
  };
  ASSERT_EQ(rig.send(rig.from("b")
                         .insert("org", with_id(2, {{"owner", "bob"}}))
                         .insert("project", with_id(2, {{"org", "2"}}))),
            "ok");
  EXPECT_EQ(change("b", "org", {{"owner", "bob"}}), "rule");
  EXPECT_EQ(change("b", "project", {{"org", "2"}}), "rule");
  EXPECT_EQ(change("b", "task", {{"project", "2"}}), "rule");
  EXPECT_EQ(change("b", "task", {{"project", {}}}), "rule");
  EXPECT_EQ(rig.send(rig.from("b").insert("task", with_id(1, {{"project", "2"}}))), "rule");
  // These leave it as unreadable as it was.
  EXPECT_EQ(change("b", "task", {{"owner", "x"}}), "ok");
  EXPECT_EQ(change("b", "task", {{"above", "1"}}), "ok");

  must(rig.transact("[[:db/retractEntity [:org/id 1]]]"));
  EXPECT_EQ(change("b", "task", {{"project", "2"}}), "rule");
  EXPECT_EQ(rig.send(rig.from("b")
                         .insert("org", with_id(1, {{"owner", "bob"}}))
                         .insert("task", with_id(3, {{"project", "1"}}))),
            "rule");
  // Who could read it may bring it back, and give it away.
  EXPECT_EQ(change("a", "task", {{"owner", "y"}}), "ok");
  EXPECT_EQ(change("a", "task", {{"project", "2"}}), "ok");
  EXPECT_EQ(rig.rows("task"), "1 2 1 y");
}

TEST(MergeRules, SeeTheDatabaseBeforeTheWrite) {
  MergeRig rig = project_rig();
  must(rig.enable("task", "true", "project IN (SELECT id FROM project WHERE owner = auth.sub)"));
  const SentRow project = with_id(2, {{"owner", "bob"}});
  const SentRow task = with_id(2, {{"project", "2"}});
  EXPECT_EQ(rig.send(rig.from("b").insert("project", project).insert("task", task)), "rule");
  EXPECT_EQ(rig.send(rig.from("b").insert("project", project)), "ok");
  EXPECT_EQ(rig.send(rig.from("b").insert("task", task)), "ok");
}

TEST(MergeRules, JudgeTheMergedRowWithItsUnlistedColumnsAndTheStoredClaims) {
  MergeRig rig = note_rig();
  must(rig.enable("note", "true", "body = auth.team AND title <> 'no'", {"title"}));
  const auto write = [&](const char* title) {
    return rig.send(rig.from("a").update("note", with_id(1), {{"title", title}}));
  };
  EXPECT_EQ(write("x"), "rule");
  must(rig.greet("a", "ann", {{"team", "\"b\""}}));
  EXPECT_EQ(write("x"), "ok");
  EXPECT_EQ(write("no"), "rule");
}

}  // namespace
}  // namespace varve::test
