#include <algorithm>

#include "sink/fixture.h"
#include "sink/verify.h"

namespace varve::sink {
namespace {

using Constraint = Response::Validated::Constraint;
using Fault = FakeStore::Fault;

constexpr const char* kIdentity = ":db/unique :db.unique/identity";

// It has the items 1 and 2. An item's values are its `next` and its `text`.
class Sinks : public testing::Test, public SinkRig {
 protected:
  Sinks() { transact(R"([{:item/key 1 :item/text "a"} {:item/key 2 :item/text "b"}])"); }

  void constrain(const std::function<void(Response::Validated::Binding&)>& edit) {
    store.amend = [edit](Response& response) {
      if (response.has_validated()) edit(*response.mutable_validated()->mutable_bindings(0));
    };
  }

  static Constraint& constraint(Response::Validated::Binding& binding, const std::string& field) {
    auto& all = *binding.mutable_projection_constraints();
    const auto found =
        std::ranges::find(all, field, &Response::Validated::ProjectionConstraint::field);
    if (found != all.end()) return *found->mutable_constraint();
    all.Add()->set_field(field);
    return *all.rbegin()->mutable_constraint();
  }

  [[nodiscard]] Request::Store last_store() const {
    return store.received(&Request::has_store).back().store();
  }

  [[nodiscard]] Lines differences(std::uint64_t rows_at_once = 1000) const {
    Lines lines;
    const auto add = [&](const v1::SinkFinding& finding) {
      const v1::SinkFinding::Row& row = finding.row();
      if (finding.has_row()) {
        lines.push_back(
            fmt::format("{} {} {}", row.key_json(), row.problem(), fmt::join(row.columns(), ",")));
      }
      return Status();
    };
    must(verify(*sink, add, stop, rows_at_once));
    std::ranges::sort(lines);
    return lines;
  }
};

const Lines kBothItems{R"(item 1: null "a")", R"(item 2: null "b")"};

TEST_F(Sinks, SendSpecificationsThatConnectorsAccept) {
  must(add(R"(tables {name: "item" resource_json: '{"to":"my items"}'}
              field_configs {column {table: "item" name: "text"} json: '{"DDL":"clob"}'})"));
  must(catch_up());
  const Request::Open open = store.received(&Request::has_open).back().open();
  EXPECT_EQ(open.materialization().name(), "varve/shop/copy");
  EXPECT_EQ(open.version(), "1");
  EXPECT_EQ(open.state_json(), "{}");
  EXPECT_EQ(open.range().key_end(), UINT32_MAX);
  EXPECT_GT(open.materialization().shard_template().max_txn_duration().seconds(), 0);
  EXPECT_EQ(open.materialization().recovery_log_template().fragment().length(), 1024);
  const auto binding = opened_binding();
  EXPECT_EQ(binding.state_key(), "my%20items");
  EXPECT_EQ(binding.collection().partition_template().replication(), 1);
  EXPECT_TRUE(
      std::ranges::is_sorted(binding.collection().projections(), {}, &flow::Projection::field));
  EXPECT_EQ(binding.field_selection().document(), "flow_document");
  EXPECT_EQ(binding.field_selection().field_config_json_map().at("text"), R"({"DDL":"clob"})");
  EXPECT_EQ(last_store().doc_json(),
            R"({"_meta":{"flow_truncated":false,"op":"c","t":1,)"
            R"("uuid":"b4cca710-a838-11ee-8000-010000000000"},"key":2,"text":"b"})");
}

TEST_F(Sinks, ResumeASnapshotAtItsOwnT) {
  options.batch_bytes = 1;
  must(add());
  must(runtime->step());
  must(runtime->step());
  EXPECT_EQ(store.lines(), Lines{kBothItems[0]});
  EXPECT_FALSE(runtime->reached());
  transact(R"([{:item/key 2 :item/text "later"}])");
  crash();
  must(runtime->step());
  must(runtime->step());
  EXPECT_EQ(store.lines(), kBothItems);
  EXPECT_EQ(runtime->reached(), 1);
  EXPECT_EQ(store.received(&Request::has_store).size(), 2);
}

TEST_F(Sinks, SignalEachBackfillOnceAndRaiseItsCounter) {
  store.own = true;
  options.batch_bytes = 1;
  must(add());
  must(catch_up());
  store.tables["item"].rows["3"] = {"a row that the source lacks"};
  store.requests.clear();
  backfill();
  EXPECT_EQ(synced(), kBothItems);
  const auto flushes = store.received(&Request::has_flush);
  ASSERT_EQ(flushes.size(), 2);
  EXPECT_EQ(
      flushes[0].flush().backfill_completes_size() + flushes[1].flush().backfill_begins_size(), 0);
  EXPECT_EQ(flushes[0].flush().backfill_begins(0).timestamp().SerializeAsString(),
            flushes[1].flush().backfill_completes(0).timestamp().SerializeAsString());
  const Request::Apply apply = store.received(&Request::has_apply).back().apply();
  EXPECT_EQ(apply.last_materialization().bindings(0).backfill(), 0);
  EXPECT_EQ(apply.materialization().bindings(0).state_key(), "item.v1");
  // Connectors truncate whenever the counters differ.
  restart();
  must(catch_up());
  EXPECT_EQ(store.received(&Request::has_apply)
                .back()
                .apply()
                .last_materialization()
                .bindings(0)
                .backfill(),
            1);
}

TEST_F(Sinks, SkipLoadsOnlyForOurConnectorsAndNotWhenRowsWereRetained) {
  store.own = true;
  must(add());
  must(catch_up());
  EXPECT_TRUE(store.received(&Request::has_load).empty());
  store.amend = [](Response& response) {
    if (response.has_opened()) response.mutable_opened()->set_disable_load_optimization(true);
  };
  store.tables["item"].rows["3"] = {"retained", R"({"key": 3.0})"};
  restart();
  transact(R"([{:item/key 3 :item/text "c"}])");
  must(catch_up());
  EXPECT_TRUE(last_store().exists());
}

TEST_F(Sinks, SendOurConnectorsADeletionBeforeTheKeyThatTakesItsPlace) {
  store.own = true;
  add_attribute("price/amount", "bigdec", kIdentity);
  transact("[{:price/amount 1.50M}]");
  must(add());
  must(catch_up());
  transact("[[:db/retractEntity [:price/amount 1.50M]]]");
  transact("[{:price/amount 1.5M}]");
  store.requests.clear();
  must(catch_up());
  Lines keys;
  for (const Request& request : store.received(&Request::has_store)) {
    keys.push_back(unpacked(request.store().key_packed()));
  }
  EXPECT_EQ(keys, (Lines{R"("1.50")", R"("1.5")"}));
}

TEST_F(Sinks, FlagDeletesAndSendNoneForAnAbsentKey) {
  must(add());
  must(catch_up());
  store.tables["item"].rows.erase("2");
  transact("[[:db/retractEntity [:item/key 1]] [:db/retractEntity [:item/key 2]]]");
  EXPECT_EQ(synced(), Lines());
  EXPECT_TRUE(last_store().delete_());
  EXPECT_TRUE(last_store().doc_json().contains(R"("op":"d")"));
  EXPECT_TRUE(last_store().doc_json().contains(R"("text":"a")"));
}

TEST_F(Sinks, PersistAndEchoStatePatches) {
  store.amend = [](Response& response) {
    const auto patch = [](flow::ConnectorState& state, const char* json, bool merge) {
      state.set_updated_json(json);
      state.set_merge_patch(merge);
    };
    if (response.has_applied())
      patch(*response.mutable_applied()->mutable_state(), R"({"a":1})", true);
    if (response.has_flushed())
      patch(*response.mutable_flushed()->mutable_state(), R"({"f":1,"g":1})", false);
    if (response.has_started_commit())
      patch(*response.mutable_started_commit()->mutable_state(), R"({"g":null})", true);
    if (response.has_acknowledged())
      patch(*response.mutable_acknowledged()->mutable_state(), R"({"k":1})", true);
  };
  must(add());
  fail_next(&Request::has_store, Fault::kDieBefore);
  EXPECT_FALSE(catch_up());
  EXPECT_EQ(store.received(&Request::has_apply).size(), 2);
  crash();
  must(catch_up());
  EXPECT_EQ(store.received(&Request::has_open).back().open().state_json(),
            R"({"a":1,"f":1,"g":1})");
  EXPECT_EQ(store.received(&Request::has_flush).back().flush().state_patches_json(),
            "[{\"k\":1}\t]");
  EXPECT_EQ(store.received(&Request::has_start_commit).back().start_commit().state_patches_json(),
            "[null\t,{\"f\":1,\"g\":1}\t]");
  EXPECT_EQ(store.requests.back().acknowledge().state_patches_json(), "[{\"g\":null}\t]");
  EXPECT_EQ(must(sink->progress()).connector_state(), R"({"f":1,"k":1})");
}

TEST_F(Sinks, RecordATableBeforeAnApplyMayCreateIt) {
  must(add());
  fail_next(&Request::has_apply, Fault::kDieAfter);
  EXPECT_FALSE(catch_up());
  crash();
  must(catch_up());
  EXPECT_EQ(store.received(&Request::has_validate)
                .back()
                .validate()
                .last_materialization()
                .bindings_size(),
            1);
  EXPECT_FALSE(store.received(&Request::has_apply).back().apply().has_last_materialization());
}

TEST_F(Sinks, KeepSecretsByReferenceOnly) {
  EXPECT_TRUE(fails_with(add(R"(config_json: '{"login":{"token":"hunter2"}}')"), Code::kInvalid,
                         "/login/token"));
  EXPECT_TRUE(fails_with(add(R"(config_json: '{"url":"postgresql://me:a/b@host/db"}')"),
                         Code::kInvalid, "password"));
  must(add(
      R"(config_json: '{"login":{"token":"file:/t"},"url":"file:x"}' secrets {key: "/a/b~1c" value: "env:B"})"));
  must(catch_up());
  const Request::Open open = store.received(&Request::has_open).back().open();
  EXPECT_EQ(
      open.materialization().config_json(),
      R"({"a":{"b/c":"value of env:B"},"login":{"token":"value of file:/t"},"url":"file:x"})");
  EXPECT_EQ(open.sealed_config_json(), R"({"login":{},"url":"file:x"})");
  EXPECT_EQ(store.received(&Request::has_validate).back().validate().secrets().at("file:/t"),
            "/login/token");
  store.dying_words = "cannot log in with value of env:B";
  fail_next(&Request::has_spec, Fault::kDieBefore);
  restart();
  EXPECT_TRUE(fails_with(catch_up(), Code::kUnavailable, "cannot log in with ***"));
}

TEST_F(Sinks, BlankASecretThatIsQuotedAtGreatLength) {
  outside.secret = [](const std::string& /*reference*/) { return std::string(3000, 'k'); };
  must(add(R"(secrets {key: "/key" value: "env:KEY"})"));
  store.dying_words = "bad key " + std::string(3000, 'k');
  fail_next(&Request::has_spec, Fault::kDieBefore);
  const Status failed = catch_up();
  ASSERT_FALSE(failed);
  EXPECT_TRUE(failed.error().cause.ends_with("bad key ***")) << failed.error().cause;
}

TEST(Secrets, AreBlankedWhereOneHoldsAnother) {
  const Unsealed unsealed{.secrets = {"admin", "admin-4711", "a\"b\"c"}};
  EXPECT_EQ(unsealed.redacted({.cause = R"(admin:admin-4711 a"b"c a\"b\"c, adm)"}).cause,
            "***:*** *** ***, adm");
}

TEST_F(Sinks, FindSecretsInArraysAndBehindRefs) {
  store.amend = [](Response& response) {
    if (!response.has_spec()) return;
    response.mutable_spec()->set_config_schema_json(R"({
      "$defs": {"a header": {"properties": {"value": {"secret": true}}}},
      "properties": {"h": {"items": {"$ref": "#/$defs/a%20header"}}, "again": {"$ref": "#"},
                     "loop": {"$ref": "#/properties/loop"},
                     "pair": {"prefixItems": [{}, {"secret": true}]},
                     "map": {"additionalProperties": {"secret": true}}}})");
  };
  for (const auto& [config, said] :
       {std::pair(R"({"h":[{},{"value":"x"}]})", "at /h/1/value"),
        std::pair(R"({"again":{"again":{"h":[{"value":1234}]}}})", "at /again/again/h/0/value"),
        std::pair(R"({"loop":"x","pair":["x","y"]})", "at /pair/1"),
        std::pair(R"({"map":{"k":"x"}})", "at /map/k"),
        std::pair(R"({"urls":[["postgresql://u:x@h/db"]]})", "holds a password"),
        std::pair(R"({"url":"postgresql://u@h/db?pass%77ord=x"})", "holds a password")}) {
    EXPECT_TRUE(fails_with(add(fmt::format("config_json: '{}'", config)), Code::kInvalid, said));
  }
  EXPECT_TRUE(fails_with(add(R"(config_json: '{"h":[]}' secrets {key: "/h/0/v" value: "env:A"})"),
                         Code::kInvalid, "not in the config's array"));
  must(add(R"(config_json: '{"h":[{"name":"n"},{"value":"file:/b"}],"list":["env:C","d"]}'
              secrets {key: "/h/0/value" value: "env:A"})"));
  must(catch_up());
  const Request::Open open = store.received(&Request::has_open).back().open();
  EXPECT_EQ(open.materialization().config_json(),
            R"({"h":[{"name":"n","value":"value of env:A"},{"value":"value of file:/b"}],)"
            R"("list":["value of env:C","d"]})");
  EXPECT_EQ(open.sealed_config_json(), R"({"h":[{"name":"n"},{}],"list":[null,"d"]})");
}

TEST_F(Sinks, StopRatherThanTruncateWithoutAFlag) {
  constrain([](auto& binding) {
    binding.mutable_ser_policy()->set_str_truncate_after(4);
    constraint(binding, "flow_document").set_type(Constraint::FIELD_FORBIDDEN);
  });
  must(add());
  EXPECT_EQ(synced(), kBothItems);
  transact(R"([{:item/key 3 :item/text "abcde"}])");
  EXPECT_TRUE(fails_with(catch_up(), Code::kInvalid, "table item, key [3], column text:"));
  EXPECT_EQ(store.lines(), kBothItems);
}

TEST_F(Sinks, StopAtAHazardInsideAnArray) {
  add_attribute("item/tags", "string", ":db/cardinality :db.cardinality/many");
  transact(R"([{:item/key 2 :item/tags ["a" "b\u0000"]}])");
  must(add());
  EXPECT_TRUE(fails_with(catch_up(), Code::kInvalid, "table item, key [2], column tags:"));
}

TEST_F(Sinks, GiveColumnsNamedLikeAddedFieldsAFieldEach) {
  for (const std::string name : {"flow_document", "flow_published_at", "-meta"}) {
    add_attribute("item/" + name, "long");
    add_attribute("item/" + name + "_", "long");
    transact(fmt::format("[{{:item/key 1 :item/{0} 1 :item/{0}_ 2}}]", name));
  }
  must(add());
  EXPECT_EQ(synced()[0], R"(item 1: 1 2 1 2 1 2 null "a")");
  EXPECT_EQ(opened_binding().field_selection().values(1), "_meta__");
}

TEST_F(Sinks, AskForABackfillWhenAPartOfAReferencedKeyBecomesAForeignKey) {
  store.own = true;
  add_attribute("l/o", "ref");
  add_attribute("l/n", "long");
  add_attribute("l/key", "tuple", fmt::format(":db/tupleAttrs [:l/o :l/n] {}", kIdentity));
  add_attribute("x/id", "long", kIdentity);
  add_attribute("x/l", "ref", ":varve/refersTo :l/key");
  transact(R"([{:db/id "l" :l/o [:item/key 2] :l/n 7} {:x/id 1 :x/l "l"}])");
  must(add(R"(tables {name: "x"})"));
  must(catch_up());
  transact("[[:db/add :l/o :varve/refersTo :item/key]]");
  EXPECT_TRUE(fails_with(catch_up(), Code::kConflict, "table x, column l: its type changed"));
  backfill();
  EXPECT_EQ(synced(), Lines{"x 1: [2,7]"});
}

TEST_F(Sinks, CommitOnlyACheckpointAfterManyTransactionsThatChangeNoRow) {
  options.most_unsent = 3;
  add_attribute("other/size", "long");
  must(add());
  must(catch_up());
  const T start = runtime->reached().value_or(0);
  store.requests.clear();
  for (T i = 1; i <= 4; ++i) {
    transact(fmt::format("[{{:other/size {}}}]", i));
    must(catch_up());
    EXPECT_EQ(runtime->reached(), start + i);
    EXPECT_EQ(store.checkpoint.sources().at("varve").read_through(), i < 4 ? start : start + i);
  }
  EXPECT_EQ(store.received(&Request::has_start_commit).size(), 1);
  EXPECT_TRUE(store.received(&Request::has_store).empty());
}

TEST_F(Sinks, TruncateByThePolicyAndFlagTheRow) {
  store.meta_fields = true;
  add_attribute("item/tags", "string", ":db/cardinality :db.cardinality/many");
  constrain([](auto& binding) {
    binding.mutable_ser_policy()->set_str_truncate_after(4);
    binding.mutable_ser_policy()->set_array_truncate_after(2);
  });
  must(add());
  must(catch_up());
  EXPECT_TRUE(unpacked(last_store().values_packed()).starts_with("false"));
  transact(R"([{:item/key 3 :item/text "abcé" :item/tags ["a" "bcdefg" "c"]}])");
  must(catch_up());
  EXPECT_EQ(unpacked(last_store().values_packed()),
            R"(true "c" 3 "2024-01-01T00:00:00.001Z" null ["a","bcde"] "abc")");
  EXPECT_TRUE(last_store().doc_json().contains(R"("flow_truncated":true)"));
  EXPECT_TRUE(last_store().doc_json().contains(R"("text":"abc",)"));
}

TEST_F(Sinks, PackByDeclaredType) {
  for (const char* type :
       {"bigdec", "bigint", "boolean", "bytes", "double", "instant", "keyword"}) {
    add_attribute(fmt::format("item/{}", type), type);
  }
  transact(R"([{:item/key -9223372036854775808 :item/bigdec 1.50M :item/boolean true
                :item/bigint 123456789012345678901234567890N :item/bytes #bytes "00ff"
                :item/double 1e18 :item/instant #inst "2026-03-01" :item/keyword :a/b}])");
  must(add());
  EXPECT_EQ(synced()[0],
            R"(item -9223372036854775808: "1.50" "123456789012345678901234567890" true )"
            R"("AP8=" 1e+18d "2026-03-01T00:00:00.000Z" ":a/b" null null)");
  const auto projections = opened_binding().collection().projections();
  const auto inference = [&](const char* field) {
    return std::ranges::find(projections, field, &flow::Projection::field)->inference();
  };
  EXPECT_EQ(inference("double").types(0), "number");
  EXPECT_EQ(inference("bigint").types(0), "string");
  EXPECT_EQ(inference("bigint").string().format(), "integer");
  EXPECT_EQ(inference("bytes").string().content_encoding(), "base64");
}

TEST_F(Sinks, StopAtAValueThatOtherConnectorsAlterAndPassItOnceCorrected) {
  add_attribute("item/at", "instant");
  add_attribute("item/x", "double");
  must(add());
  must(catch_up());
  for (const auto& [column, bad, good] :
       {std::tuple("text", R"("a\u0000b")", R"("ab")"),
        std::tuple("at", R"(#inst "0000-06-01")", R"(#inst "0001")"),
        std::tuple("x", "##NaN", "0.5")}) {
    transact(fmt::format("[{{:item/key 2 :item/{} {}}}]", column, bad));
    EXPECT_TRUE(fails_with(catch_up(), Code::kInvalid,
                           fmt::format("table item, key [2], column {}:", column)));
    transact(fmt::format("[{{:item/key 2 :item/{} {}}}]", column, good));
    must(catch_up());
  }
  EXPECT_EQ(store.lines()[1], R"(item 2: "0001-01-01T00:00:00.000Z" null "ab" 0.5d)");
}

TEST_F(Sinks, NeverLetTwoColumnsFoldIntoOneOrLoseAColumn) {
  const auto fold = [](auto& binding) {
    binding.set_case_insensitive_fields(true);
    constraint(binding, "next").set_folded_field("TEXT");
  };
  constrain(fold);
  must(add());
  EXPECT_EQ(synced()[0], R"(item 1: "a")");
  constrain([&](auto& binding) {
    fold(binding);
    constraint(binding, "flow_document").set_type(Constraint::FIELD_FORBIDDEN);
  });
  EXPECT_TRUE(
      fails_with(add(), Code::kInvalid,
                 "column next: the connector cannot take it: it would be the same column as text"));
  must(add(R"(excluded {table: "item" name: "next"})"));
}

TEST_F(Sinks, HonourConstraints) {
  constrain(
      [](auto& binding) { constraint(binding, "body").set_type(Constraint::FIELD_REQUIRED); });
  EXPECT_TRUE(fails_with(add(), Code::kInvalid, "column body: the connector needs this column"));
  constrain(
      [](auto& binding) { constraint(binding, "key").set_type(Constraint::FIELD_FORBIDDEN); });
  EXPECT_TRUE(fails_with(add(), Code::kInvalid, "column key"));
  constrain([](auto& binding) { constraint(binding, "text").set_type(Constraint::UNSATISFIABLE); });
  must(add());
  EXPECT_TRUE(fails_with(catch_up(), Code::kConflict, "varve sink backfill shop copy"));
  constrain([](auto& binding) { binding.set_delta_updates(false); });
  EXPECT_TRUE(fails_with(add("delta: true"), Code::kInvalid, "does not take delta updates"));
  constrain([](auto& binding) {
    for (const auto& entry : binding.projection_constraints()) {
      binding.GetReflection()->MutableUnknownFields(&binding)->AddLengthDelimited(
          1, entry.SerializeAsString());
    }
    binding.clear_projection_constraints();
  });
  must(add());
  EXPECT_EQ(synced(), kBothItems);
}

TEST_F(Sinks, GroupByAUniqueColumnEvenWhenRowsSwapItsValues) {
  store.own = true;
  const std::string by_text = R"(group_by {table: "item" name: "text"})";
  EXPECT_TRUE(fails_with(add(by_text), Code::kInvalid, "several rows could share"));
  transact("[{:db/id :item/text :db/unique :db.unique/value}]");
  must(add(by_text));
  must(catch_up());
  transact(R"([{:item/key 1 :item/text "c"}])");
  transact(R"([{:item/key 2 :item/text "a"}])");
  EXPECT_EQ(synced(), (Lines{R"(item "a": 2 null)", R"(item "c": 1 null)"}));
  EXPECT_EQ(opened_binding().collection().key(0), "/text");
  transact("[{:item/key 3}]");
  EXPECT_TRUE(
      fails_with(catch_up(), Code::kInvalid, "column text: a part of the key has no value"));
}

TEST_F(Sinks, AddColumnsAndKeepRenamedAndExcludedOnes) {
  add_attribute("item/secret", "string");
  must(add(R"(excluded {table: "item" name: "secret"})"));
  must(catch_up());
  transact(
      "[{:db/id :item/text :db/ident :item/label} {:db/id :item/secret :db/ident :item/open}]");
  transact(R"([{:item/key 1 :item/label "z" :item/open "hidden"}])");
  EXPECT_EQ(synced()[0], R"(item 1: null "z")");
  EXPECT_EQ(store.received(&Request::has_open).size(), 1);
  add_attribute("item/flow-document", "long");
  transact("[{:item/key 1 :item/flow-document 7}]");
  EXPECT_EQ(synced()[0], R"(item 1: 7 null "z")");
  EXPECT_TRUE(last_store().doc_json().ends_with(R"("key":1,"text":"z","flow_document_":7})"));
}

TEST_F(Sinks, AskForABackfillWhereTheDestinationCannotFollow) {
  store.own = true;
  add_attribute("other/size", "long");
  transact("[{:item/key 1 :other/size 5}]");
  must(add());
  must(catch_up());
  for (const auto& [change, said] :
       {std::pair("{:db/id :item/text :db/cardinality :db.cardinality/many}",
                  "column text: its type"),
        std::pair("{:db/id :other/size :db/ident :item/size}", "column size: it joined"),
        std::pair("{:db/id :item/next :db/ident :other/next}", "column next: it has left")}) {
    transact(fmt::format("[{}]", change));
    EXPECT_TRUE(fails_with(catch_up(), Code::kConflict, said));
    backfill();
    must(catch_up());
  }
  transact("[{:db/id :item/size :db/ident :item/old}]");
  transact(R"([{:db/id "new" :db/ident :item/zone :db/valueType :db.type/long}])");
  transact("[{:db/id :item/zone :db/ident :item/size}]");
  EXPECT_TRUE(fails_with(catch_up(), Code::kConflict, "a renamed attribute has kept this name"));
  backfill();
  EXPECT_EQ(synced()[0], R"(item 1: 5 null ["a"])");
}

TEST_F(Sinks, RecognizeAPositionFromAnotherTimeline) {
  store.own = true;
  must(rig.engine->fork_database("shop", "earlier", std::nullopt));
  transact("[{:item/key 3}]");
  must(add());
  must(catch_up());
  must(rig.engine->delete_database("shop"));
  must(rig.engine->fork_database("earlier", "shop", std::nullopt));
  transact("[{:item/key 4}]");
  must(add());
  store.requests.clear();
  EXPECT_TRUE(fails_with(catch_up(), Code::kConflict, "t 2 of another timeline"));
  EXPECT_TRUE(store.received(&Request::has_apply).empty());
  EXPECT_EQ(store.fence, 1);
  EXPECT_EQ(store.lines().back(), "item 3: null null");
  backfill();
  EXPECT_EQ(synced().back(), "item 4: null null");
}

TEST_F(Sinks, StartOverWhenAddedAgainAndStopTheEarlierOne) {
  store.own = true;
  must(add());
  must(catch_up());
  const Definition first = definition;
  const Progress progress = must(sink->progress());
  must(add());
  EXPECT_EQ(synced(), kBothItems);
  definition = first;
  restart();
  must(sink->save(progress));
  EXPECT_TRUE(fails_with(catch_up(), Code::kConflict, "another sink has written"));
}

TEST_F(Sinks, KeepAnEarlierSinksDeltasUntilABackfill) {
  store.own = true;
  for (const char* settings :
       {"delta: true", R"(tables {name: "item" resource_json: '{"append":true}'})"}) {
    store.checkpoint.Clear();
    must(add(settings));
    must(catch_up());
    transact(fmt::format(R"([{{:item/key 1 :item/text "{}"}}])", settings[0]));
    const Lines history = synced();
    EXPECT_EQ(history.size(), 3);
    must(add(settings));
    EXPECT_TRUE(fails_with(catch_up(), Code::kConflict, "an earlier sink's changes"));
    EXPECT_EQ(store.lines(), history);
    backfill();
    EXPECT_EQ(synced().size(), 2);
  }
}

TEST_F(Sinks, NeitherApplyNorOpenOnceDeposed) {
  must(add());
  ++sink->term;
  EXPECT_TRUE(fails_with(catch_up(), Code::kNoLeader, ""));
  EXPECT_TRUE(store.received(&Request::has_apply).empty());
  restart();
  must(catch_up());
  restart();
  store.amend = [this](const Response& response) { sink->term += response.has_applied() ? 1 : 0; };
  EXPECT_TRUE(fails_with(catch_up(), Code::kNoLeader, ""));
  EXPECT_EQ(store.fence, 1);
}

TEST_F(Sinks, GiveAHungConnectorTwiceAsLongEachTime) {
  must(add());
  fail_next(&Request::has_flush, Fault::kHang);
  EXPECT_TRUE(fails_with(catch_up(), Code::kTimeout, "waited 30 s for flushed"));
  fail_next(&Request::has_flush, Fault::kHang);
  EXPECT_TRUE(fails_with(catch_up(), Code::kTimeout, "waited 60 s for flushed"));
  // Warehouses put this one off.
  fail_next(&Request::has_acknowledge, Fault::kHang);
  EXPECT_TRUE(fails_with(catch_up(), Code::kTimeout, "waited 90000 s for acknowledged"));
  EXPECT_EQ(synced(), kBothItems);
}

TEST_F(Sinks, RefuseAConnectorThatBreaksTheProtocol) {
  must(add());
  store.amend = [](Response& response) {
    if (!response.has_flushed()) return;
    response.Clear();
    response.mutable_started_commit();
  };
  EXPECT_TRUE(
      fails_with(catch_up(), Code::kUnavailable, "sent started_commit where flushed was due"));
  store.amend = nullptr;
  store.tables["item"].rows["1"] = {"", R"({"key":9})"};
  EXPECT_TRUE(fails_with(catch_up(), Code::kUnavailable, "not asked for"));
  store.amend = [](Response& response) { response.mutable_spec()->set_protocol(1); };
  EXPECT_TRUE(fails_with(catch_up(), Code::kUnsupported, "speaks protocol 1"));
}

TEST_F(Sinks, BoundTheChangesOfOneTransaction) {
  options.batch_bytes = options.most_bytes = 1;
  must(add());
  must(catch_up());
  add_attribute("wide/id", "long", kIdentity);
  transact("[{:wide/id 1} {:wide/id 2}]");
  EXPECT_TRUE(fails_with(catch_up(), Code::kLimit, "varve sink backfill"));
}

TEST_F(Sinks, VerifyAtTheDestinationsTWithoutFencing) {
  store.own = true;
  transact("[{:item/key 3} {:item/key 4}]");
  must(add());
  must(catch_up());
  transact("[{:item/key 5}]");
  EXPECT_EQ(differences(), Lines());
  auto& rows = store.tables["item"].rows;
  rows.erase("1");
  rows["2"].document = R"({"key":2,"text":"B"})";
  rows["9"].document = R"({"key":9})";
  const Lines expected{"[1] missing ", "[2] different text", "[9] extra "};
  EXPECT_EQ(differences(), expected);
  EXPECT_EQ(differences(2), expected);
  EXPECT_EQ(store.fence, 1);
}

}  // namespace
}  // namespace varve::sink
