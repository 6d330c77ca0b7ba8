#include "tx/prepare.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "model/convert.h"
#include "model/tuple.h"
#include "support/test_db.h"

namespace varve::tx {
namespace {

using test::fails_with;
using test::must;
using test::TestDb;

constexpr std::string_view kSchema = R"([
  {:db/ident :n/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :n/code :db/valueType :db.type/long :db/unique :db.unique/value}
  {:db/ident :n/size :db/valueType :db.type/long}
  {:db/ident :n/after :db/valueType :db.type/ref :db/unique :db.unique/identity}
  {:db/ident :n/parts :db/valueType :db.type/ref :db/cardinality :db.cardinality/many
   :db/isComponent true}
  {:db/ident :n/tags :db/valueType :db.type/long :db/cardinality :db.cardinality/many}
  {:db/ident :n/pair :db/valueType :db.type/tuple :db/tupleAttrs [:n/code :n/size]}
  {:db/ident :n/note :db/valueType :db.type/string}
  {:db/ident :n/title :db/valueType :db.type/string :db/index true}])";
constexpr AttrId kCode{101};
constexpr AttrId kSize{102};
constexpr AttrId kAfter{103};
constexpr AttrId kPair{106};

std::string forms_for(int count, const std::function<std::string(int)>& form) {
  std::string text = "[";
  for (int i = 0; i < count; ++i) text += form(i);
  return text + "]";
}

TEST(Prepare, TakesTypedOperationsAndLetsTheirSourceLocateARefusal) {
  const TestDb db(kSchema);
  Operations operations;
  const EntityId first = operations.add_tempid("first");
  operations.list = {{first, kCode, Value(ValueView::integer(7))},
                     {operations.add_tempid(), kAfter, Value(ValueView::ref(first))}};
  const Prepared prepared = must(prepare(db.db(), operations, 5, {}));
  const EntityId e = entity_id(Partition::kUser, 1000);
  EXPECT_EQ(prepared.tempids, (Tempids{{"first", e}}));
  EXPECT_EQ(prepared.transaction.next_entity, 1002U);
  EXPECT_TRUE(prepared.transaction.datoms[2] ==
              (Datom{entity_id(Partition::kUser, 1001), kAfter, ValueView::ref(e), 1}));

  operations.list.push_back({first, kCode, Value(ValueView::integer(8)), Action::kAdd, 41});
  operations.locate = [](Error& error, std::uint32_t row) { error.place = std::to_string(row); };
  EXPECT_TRUE(fails_with(prepare(db.db(), operations, 5, {}), Code::kConflict, "41: :n/code"));
}

TEST(Prepare, TheInstantNeverGoesBackAndItsDatomComesLast) {
  TestDb db(kSchema);
  must(db.transact("[]"));
  for (const auto& [now, instant] : {std::pair<Millis, Millis>{400, 1000}, {1500, 1500}}) {
    const edn::Form forms = must(edn::read(R"([{:n/id 1} {:db/id "datomic.tx" :n/size 1}])"));
    const Transaction made = must(prepare(db.db(), forms, now, {})).transaction;
    EXPECT_EQ(made.instant, instant);
    EXPECT_TRUE(made.datoms[made.datoms.size() - 1] ==
                (Datom{tx_entity(2), builtin::kTxInstant, ValueView::instant(instant), 2}));
  }
}

TEST(Genesis, DescribesEveryBuiltInAsTheSchemaHasIt) {
  const TestDb db("[]");
  const Schema built_in;
  for (const Attribute& attribute : built_in.attributes()) {
    EXPECT_EQ(must(db.db().holder(builtin::kIdent, ValueView::keyword(attribute.ident))),
              entity_of(attribute.id));
    const Attribute& folded = *db.db().schema().attribute(attribute.id);
    EXPECT_EQ(std::tie(folded.type, folded.many, folded.unique, folded.index),
              std::tie(attribute.type, attribute.many, attribute.unique, attribute.index));
  }
}

TEST(Limits, EachRefusalNamesItsFlag) {
  TestDb db(kSchema);
  db.limits = {.max_transaction_bytes = 1000,
               .max_value_bytes = 8,
               .max_indexed_value_bytes = 4,
               .max_nesting = 2};
  const auto refused = [&](std::string_view forms, std::string_view flag) {
    return fails_with(db.transact(forms), Code::kLimit, flag);
  };
  must(db.transact(R"([{:n/id 1 :n/note "12345678" :n/title "1234"}])"));
  EXPECT_TRUE(refused(R"([{:n/note "123456789"}])", "--max-value-bytes"));
  EXPECT_TRUE(refused(R"([{:n/title "12345"}])", "--max-indexed-value-bytes"));
  EXPECT_TRUE(refused("[[:db/add :n/note :db/index true]]", "--max-indexed-value-bytes"));
  EXPECT_TRUE(refused("[{:n/parts {:n/parts {:n/id 2}}}]", "--max-nesting"));
  const auto tag = [](int i) { return fmt::format("{{:n/id 1 :n/tags {}}}", i); };
  EXPECT_TRUE(refused(forms_for(50, tag), "--max-transaction-bytes"));
  for (int i = 0; i < 200; ++i) must(db.transact("[" + tag(i) + "]"));
  EXPECT_TRUE(refused("[[:db/retractEntity [:n/id 1]]]", "--max-transaction-bytes"));
}

TEST(Scale, ALongChainOfUpsertsResolvesFromItsFarEnd) {
  constexpr int kLinks = 20'000;
  const auto chain = [](std::string_view name) {
    return [name](int i) {
      if (i == kLinks) return fmt::format(R"({{:db/id "{}{}" :n/id 1}})", name, i);
      return fmt::format(R"({{:db/id "{0}{1}" :n/after "{0}{2}"}})", name, i, i + 1);
    };
  };
  TestDb db(kSchema);
  const auto twins = [&](int i) { return chain("a")(i) + chain("b")(i); };
  EXPECT_EQ(must(db.transact(forms_for(kLinks + 1, twins))).transaction.datoms.size(), kLinks + 2U);
  EXPECT_EQ(must(db.transact(forms_for(kLinks + 1, chain("c")))).transaction.datoms.size(), 1U);
}

TEST(Scale, RetractsALongRingOfComponents) {
  constexpr int kLinks = 50'000;
  TestDb db(kSchema);
  must(db.transact(forms_for(kLinks, [](int i) {
    return fmt::format(R"({{:db/id "{0}" :n/id {0} :n/parts "{1}"}})", i, (i + 1) % kLinks);
  })));
  EXPECT_EQ(must(db.transact("[[:db/retractEntity [:n/id 7]]]")).transaction.datoms.size(),
            2U * kLinks + 1);
}

using Fact = std::tuple<EntityId, AttrId, Value>;

std::string any_form(std::mt19937_64& random, const Db& db) {
  const auto entity = [&]() -> std::string {
    const std::uint64_t known = db.next_entity() - kFirstUserSequence;
    if (known == 0 || random() % 4 == 0) return fmt::format("{{:n/id {}}}", random() % 6);
    const std::uint64_t recent =
        db.next_entity() - 1 - random() % std::min<std::uint64_t>(known, 5);
    return std::to_string(raw(entity_id(Partition::kUser, recent)));
  };
  constexpr std::array kNames = {":n/id", ":n/code", ":n/size", ":n/tags", ":n/after", ":n/parts"};
  const std::size_t a = random() % kNames.size();
  const std::string e = entity();
  const std::string v = a < 4 ? std::to_string(random() % 6) : entity();
  if (e.starts_with('{'))
    return fmt::format("{{:n/id {} {} {}}}", random() % 6, kNames[1 + a % 3], a);
  switch (v.starts_with('{') ? 0 : random() % 8) {
    case 1:
      return fmt::format("[:db/retractEntity {}]", e);
    case 2:
      return fmt::format("[:db/retract {} {}]", e, kNames[a]);
    case 3:
    case 4:
      return fmt::format("[:db/retract {} {} {}]", e, kNames[a], v);
    default:
      return fmt::format("{{:db/id {} {} {}}}", e, kNames[a], v);
  }
}

void expect_constraints_hold(const std::set<Fact>& facts, const Schema& schema) {
  std::map<std::pair<EntityId, AttrId>, Value> single;
  std::set<std::pair<AttrId, Value>> taken;
  for (const auto& [e, a, v] : facts) {
    const Attribute& attribute = *schema.attribute(a);
    ASSERT_TRUE(attribute.many || single.try_emplace({e, a}, v).second) << attribute.ident;
    ASSERT_TRUE(attribute.unique == Uniqueness::kNone || taken.emplace(a, v).second);
  }
  for (const auto& [e, a, v] : facts) {
    const std::array<ValueView, 2> members = {single[{e, kCode}], single[{e, kSize}]};
    const bool has_any = !members[0].is_nil() || !members[1].is_nil();
    ASSERT_TRUE((single[{e, kPair}]) == (has_any ? make_tuple_value(members) : Value()));
  }
}

// New ids follow the order of the forms, so they are left out.
std::multiset<std::string> outline(const Db& db, const Result<Prepared>& prepared) {
  if (!prepared) return {"refused"};
  const auto name = [&](ValueView v) {
    const bool is_new = v.type() == ValueType::kRef && sequence_of(v.as_ref()) >= db.next_entity();
    return is_new ? "new" : excerpt(v);
  };
  std::multiset<std::string> lines;
  for (std::size_t row = 0; row < prepared->transaction.datoms.size(); ++row) {
    const Datom datom = prepared->transaction.datoms[row];
    lines.insert(fmt::format("{} {} {} {}", name(ValueView::ref(datom.e)), raw(datom.a),
                             name(datom.v), datom.added));
  }
  return lines;
}

// Checks what model/datom.h promises of a Transaction while applying it.
void apply_changes(const Datoms& datoms, std::set<Fact>& facts) {
  std::set<Fact> seen;
  std::set<std::pair<EntityId, AttrId>> asserted;
  for (std::size_t row = 0; row + 1 < datoms.size(); ++row) {
    const Datom datom = datoms[row];
    const Fact fact{datom.e, datom.a, Value(datom.v)};
    ASSERT_TRUE(seen.insert(fact).second);
    ASSERT_TRUE(datom.added ? facts.insert(fact).second : facts.erase(fact) == 1);
    if (datom.added) asserted.emplace(datom.e, datom.a);
    ASSERT_TRUE(datom.added || !asserted.contains({datom.e, datom.a}));
  }
}

TEST(RandomTransactions, KeepEveryConstraintWhateverTheOrderOfTheirForms) {
  std::mt19937_64 random(1);
  std::size_t committed = 0;
  for (int round = 0; round < 40; ++round) {
    TestDb db(kSchema);
    std::set<Fact> facts;
    for (int step = 0; step < 60; ++step) {
      std::vector<std::string> forms(1 + random() % 5);
      for (std::string& form : forms) form = any_form(random, db.db());
      const std::string text = fmt::format("[{}]", fmt::join(forms, " "));
      SCOPED_TRACE(text);
      std::ranges::shuffle(forms, random);
      TestDb other = db;
      const Db before = db.db();
      const Result<Prepared> prepared = db.transact(text);
      ASSERT_EQ(outline(before, prepared),
                outline(before, other.transact(fmt::format("[{}]", fmt::join(forms, " ")))));
      if (!prepared) continue;
      ++committed;
      ASSERT_NO_FATAL_FAILURE(apply_changes(prepared->transaction.datoms, facts));
      ASSERT_NO_FATAL_FAILURE(expect_constraints_hold(facts, db.db().schema()));
      if (random() % 10 == 0) db.index();
    }
  }
  EXPECT_GT(committed, 1000U);
}

}  // namespace
}  // namespace varve::tx
