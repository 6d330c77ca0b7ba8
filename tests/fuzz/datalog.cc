// Queries and transactions, on a database with an attribute of every kind.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "fuzz/target.h"
#include "log/record.h"
#include "model/convert.h"
#include "query/harness.h"
#include "service/json/coercion.h"
#include "service/json/reader.h"

namespace varve::fuzz {
namespace {

using query::Layout;
using test::must;

constexpr std::string_view kLakeSchema = R"([
  {:db/ident :lake/name :db/valueType :db.type/string :db/unique :db.unique/identity}
  {:db/ident :lake/code :db/valueType :db.type/long :db/unique :db.unique/value}
  {:db/ident :lake/depth :db/valueType :db.type/long :db/index true}
  {:db/ident :lake/area :db/valueType :db.type/double}
  {:db/ident :lake/toll :db/valueType :db.type/bigdec}
  {:db/ident :lake/drops :db/valueType :db.type/bigint}
  {:db/ident :lake/salt :db/valueType :db.type/boolean}
  {:db/ident :lake/seen :db/valueType :db.type/instant :db/noHistory true}
  {:db/ident :lake/uuid :db/valueType :db.type/uuid}
  {:db/ident :lake/map :db/valueType :db.type/bytes}
  {:db/ident :lake/kind :db/valueType :db.type/ref}
  {:db/ident :lake/fish :db/valueType :db.type/keyword :db/cardinality :db.cardinality/many}
  {:db/ident :lake/to :db/valueType :db.type/ref :db/cardinality :db.cardinality/many}
  {:db/ident :lake/feeds :db/valueType :db.type/ref :varve/refersTo :lake/name
   :varve/onDelete :cascade}
  {:db/ident :lake/bays :db/valueType :db.type/ref :db/cardinality :db.cardinality/many
   :db/isComponent true}
  {:db/ident :lake/place :db/valueType :db.type/tuple :db/tupleAttrs [:lake/depth :lake/salt]}])";

constexpr std::string_view kLakeHistory = R"(
  [{:db/ident :kind/tarn} {:db/ident :kind/mere}]
  [{:db/id "a" :lake/name "A" :lake/to ["b"] :lake/depth 10 :lake/salt false :lake/kind :kind/tarn
    :lake/area 1.5 :lake/toll 2.50M :lake/fish [:eel :pike] :lake/bays [{:lake/depth 1}]}
   {:db/id "b" :lake/name "B" :lake/to ["b" "c"] :lake/depth 0 :lake/salt true :lake/feeds "a"
    :lake/seen #inst "2026-01-01T00:00:00Z" :lake/map #bytes "00ff" :lake/code 7}
   {:db/id "c" :lake/name "C" :lake/to ["a" "d"] :lake/depth 10 :lake/area -0.25
    :lake/drops 170141183460469231731687303715884105728N}
   {:db/id "d" :lake/name "Alder" :lake/depth 9223372036854775807 :lake/toll -7M
    :lake/uuid #uuid "123e4567-e89b-12d3-a456-426614174000"}]
  [{:lake/name "A" :lake/depth 5} [:db/retract [:lake/name "A"] :lake/fish :eel]])";

test::TestDb lakes(Layout layout) {
  test::TestDb db(kLakeSchema);
  for (const edn::Form& forms : must(edn::read_all(kLakeHistory))) {
    must(query::transact(db, forms, layout));
  }
  return db;
}

// Whether the answer may depend on chance, or on the order in which rows are met.
bool may_vary(const edn::Form& form) {
  static const std::set<std::string> kWords = {"rand", "sample", "limit",    "offset",
                                               "sum",  "avg",    "variance", "stddev"};
  return kWords.contains(form.text()) || std::ranges::any_of(form.items(), may_vary);
}

// A query and its arguments. Neither the layout nor the ways for large inputs may change a result.
bool run_query(std::string_view input) {
  static const test::TestDb kInMemory = lakes(Layout::kInMemory);
  static const test::TestDb kInRuns = lakes(Layout::kSplit);
  const Result<std::vector<edn::Form>> forms = edn::read_all(input);
  if (!forms || forms->empty()) return false;
  const query::Options options = {
      .limits = {.max_query_time = 250, .max_query_memory = 16 * kMiB, .max_query_threads = 2}};
  const auto inputs_on = [&](const test::TestDb& db) {
    return query::Inputs{{&db.db(), 1}, std::span(*forms).subspan(1)};
  };
  if (!query::explain(forms->front(), inputs_on(kInMemory), options)) return false;
  const auto plain = query::answer(forms->front(), inputs_on(kInMemory), options);
  if (!plain) return false;
  const auto tuned = query::answer(forms->front(), inputs_on(kInRuns), options, query::kAsIfLarge);
  if (tuned && !plain->is_single() && !may_vary(forms->front())) {
    EXPECT_EQ(query::print_sorted(plain->items), query::print_sorted(tuned->items));
  }
  return true;
}

// Its datoms keep to the types, cardinalities and uniqueness of its schema.
void expect_consistent(const Db& db) {
  std::set<std::pair<EntityId, AttrId>> filled;
  std::set<std::pair<AttrId, std::string>> taken;
  must(db.scan({}).for_each([&](const Datom& datom) {
    const Attribute* attribute = db.schema().attribute(datom.a);
    ASSERT_NE(attribute, nullptr);
    EXPECT_TRUE(datom.v.type() == attribute->type) << attribute->ident;
    EXPECT_TRUE(filled.emplace(datom.e, datom.a).second || attribute->many) << attribute->ident;
    if (attribute->unique != Uniqueness::kNone) {
      EXPECT_TRUE(taken.emplace(datom.a, edn::print(to_form(datom.v))).second) << attribute->ident;
    }
  }));
}

bool run_transactions(std::string_view input) {
  static const test::TestDb kStart = lakes(Layout::kSplit);
  const Result<std::vector<edn::Form>> forms = edn::read_all(input);
  if (!forms) return false;
  test::TestDb db = kStart;
  bool committed = false;
  for (const edn::Form& transaction : *forms) {
    const Result<tx::Prepared> prepared = db.transact(transaction);
    if (!prepared) continue;
    committed = true;
    std::string record;
    log::put_transaction(record, prepared->transaction);
    ByteReader in(record);
    EXPECT_EQ(log::read_transaction(in).datoms.size(), prepared->transaction.datoms.size());
    EXPECT_TRUE(in.finished());
  }
  if (committed) expect_consistent(db.db());
  return committed;
}

bool run_request(std::string_view input) {
  static const test::TestDb kStart = lakes(Layout::kSplit);
  const std::size_t nesting = Limits{}.max_nesting;
  const Result<edn::Form> json = service::read_json(input, nesting);
  if (!json) return false;
  EXPECT_TRUE(must(service::read_json(service::json_text(*json), nesting)) == *json);
  const service::Coercion coercion(kStart.db().schema(), nesting);
  const bool is_read = coercion.entity(*json) || coercion.pull_pattern(*json);
  const Result<edn::Form> forms = coercion.transaction(*json);
  test::TestDb db = kStart;
  if (!forms || !db.transact(*forms)) return is_read;
  expect_consistent(db.db());
  return true;
}

Inputs request_seeds() {
  return {
      R"([{"db/id":"e","lake/name":"E\u00e9","lake/depth":3,"lake/area":1e-3,"lake/toll":2.50}])",
      R"([{"lake/name":"A","lake/to":[["lake/name","B"],{"lake/code":8}],"lake/fish":["eel"]}])",
      R"([{"lake/_to":[{"lake/name":"C"}],"lake/kind":":kind/mere","lake/salt":true}])",
      R"([{"lake/seen":"2026-03-01T00:00:00Z","lake/map":"00ff","lake/drops":1e30}])",
      R"([{"lake/uuid":"123e4567-e89b-12d3-a456-426614174000","lake/seen":{"#inst":"2026"}}])",
      R"([["db/cas",["lake/name","A"],"lake/depth",5,6],["db/retractEntity",["lake/code",7]]])",
      R"([["db/add",["lake/place",[0,true]],"lake/fish",{"#edn":":pike"}]])",
      R"(["*",{":lake/to":[":lake/name"]},null])"};
}

Inputs query_seeds() { return scripted("tests/query/scripts", "query"); }

Inputs transaction_seeds() {
  Inputs seeds = scripted("tests/tx/scripts", "transact");
  seeds.emplace_back(kLakeSchema);
  seeds.emplace_back(kLakeHistory);
  return seeds;
}

}  // namespace

const Target kQuery = {"query", run_query, query_seeds, true};
const Target kRequest = {"request", run_request, request_seeds};
const Target kTransaction = {"transaction", run_transactions, transaction_seeds, true};

}  // namespace varve::fuzz
