#include "table/cells.h"
#include "table/fixture.h"
#include "table/spreadsheet.h"
#include "table/types.h"

namespace varve::table {
namespace {

using test::fails_with;
using test::must;
using test::TestDb;

constexpr std::string_view kShop = R"([
  {:db/ident :day/date :db/valueType :db.type/instant :db/unique :db.unique/identity
   :varve/sqlType "date"}
  {:db/ident :order/code :db/valueType :db.type/string :db/unique :db.unique/identity}
  {:db/ident :order/id :db/valueType :db.type/long :db/unique :db.unique/identity :varve/key true}
  {:db/ident :order/placed-on :db/valueType :db.type/ref :varve/refersTo :day/date}
  {:db/ident :line/order :db/valueType :db.type/ref :varve/refersTo :order/id
   :varve/onDelete :cascade :varve/required true}
  {:db/ident :line/n :db/valueType :db.type/long}
  {:db/ident :line/key :db/valueType :db.type/tuple :db/tupleAttrs [:line/order :line/n]
   :db/unique :db.unique/identity}
  {:db/ident :line/tags :db/valueType :db.type/keyword :db/cardinality :db.cardinality/many}
  {:db/ident :line/shelf :db/valueType :db.type/string}
  {:db/ident :line/place :db/valueType :db.type/tuple :db/tupleAttrs [:line/shelf :line/n]
   :db/unique :db.unique/value}
  {:db/ident :note/text :db/valueType :db.type/string :db/unique :db.unique/value}])";

TEST(Tables, AreTheNamespacesWithAnIdentity) {
  const std::vector<Table> tables = must(tables_of(TestDb(kShop).db().schema()));
  ASSERT_EQ(tables.size(), 3U);
  const Table& line = tables[1];
  EXPECT_EQ(line.name, "line");
  EXPECT_EQ(line.columns.size(), 4U);
  EXPECT_EQ(line.key, (std::vector<std::size_t>{0, 1}));
  EXPECT_EQ(line.key_attribute, "line/key");
  EXPECT_EQ(line.uniques, (std::vector<std::vector<std::size_t>>{{3, 1}}));
  EXPECT_EQ(line.columns[0].type, ValueType::kLong);
  EXPECT_EQ(line.columns[0].refers_to, "order");
  EXPECT_EQ(line.columns[0].on_delete, OnDelete::kCascade);
  const Table& order = tables[2];
  EXPECT_EQ(order.key_attribute, "order/id");
  EXPECT_EQ(order.columns[2].name, "placed_on");
  EXPECT_EQ(type_names(order.columns[2]).postgres, "date");
}

TEST(Tables, RefuseCollidingColumnsUnknownNamesAndViewsWithoutRows) {
  TestDb db(kShop);
  EXPECT_TRUE(fails_with(open_table(db.db(), "note"), Code::kNotFound, "day, line, order"));
  EXPECT_TRUE(fails_with(open_table(db.db().history(), "line"), Code::kInvalid, "history"));
  EXPECT_TRUE(fails_with(open_table(db.db().since(0), "line"), Code::kInvalid, "since"));
  must(db.transact("[{:db/ident :order/placed_on :db/valueType :db.type/long}]"));
  EXPECT_TRUE(fails_with(open_table(db.db(), "order"), Code::kConflict, "column placed_on"));
  EXPECT_TRUE(open_table(db.db(), "line"));
}

TEST(Rows, ComeInTheOrderOfTheKeysShown) {
  TestDb db(kShop);
  must(db.transact(R"([{:db/id "late" :order/id 9} {:db/id "early" :order/id -1}
    {:line/order "late" :line/n 1} {:line/order "early" :line/n 3 :line/tags [:b :a]}
    {:line/order "early" :line/n 2} {:order/code "no row"}])"));
  EXPECT_EQ(rows_of(db.db(), "line"),
            (Lines{"[-1 2 nil nil]", "[-1 3 [:a :b] nil]", "[9 1 nil nil]"}));
  EXPECT_EQ(rows_of(db.db(), "line", {.columns = {"n", "order"}, .any_order = true}),
            (Lines{"[1 9]", "[3 -1]", "[2 -1]"}));
  EXPECT_EQ(rows_of(db.db(), "order", {.columns = {"id"}}), (Lines{"[-1]", "[9]"}));
}

TEST(Rows, OfThePastHaveTheColumnsOfThePast) {
  TestDb db(
      "[{:db/ident :t/id :db/valueType :db.type/long}"
      " {:db/ident :t/x :db/valueType :db.type/long :db/cardinality :db.cardinality/many}]");
  must(db.transact("[{:t/id 1 :t/x [1 2]}]"));
  must(db.transact("[[:db/add :t/id :db/unique :db.unique/identity]]"));
  must(db.transact(R"([[:db/retract [:t/id 1] :t/x 1] {:db/ident :t/y :db/valueType :db.type/long}
                       [:db/add :t/x :db/cardinality :db.cardinality/one]])"));
  EXPECT_TRUE(must(tables_in(db.db().as_of(1))).empty());
  EXPECT_EQ(rows_of(db.db().as_of(2), "t"), Lines{"[1 [1 2]]"});
  EXPECT_EQ(rows_of(db.db(), "t"), Lines{"[1 2 nil]"});
  EXPECT_EQ(changes_of(db.db(), "t", 1, 2), Lines{"[] > [1 [1 2]]"});
}

TEST(Rows, ThatAreLargeComeFewAtATime) {
  TestDb db(
      "[{:db/ident :t/id :db/valueType :db.type/long :db/unique :db.unique/identity}"
      " {:db/ident :t/x :db/valueType :db.type/string}]");
  constexpr std::int64_t kRows = 5;
  for (std::int64_t id = kRows; id > 0; --id) {
    must(db.transact(fmt::format(R"([{{:t/id {} :t/x "{}"}}])", id, std::string(9 * kMiB, 'x'))));
  }
  std::int64_t seen = 0;
  const auto check = [&](const RowBatch& rows) {
    EXPECT_EQ(rows.size(), 1U);
    EXPECT_EQ(rows.fields[0].cells[0].word(), ++seen);
    EXPECT_EQ(rows.fields[1].cells[0].text().size(), 9 * kMiB);
    return Status();
  };
  const TableView view = must(open_table(db.db(), "t"));
  must(read_rows(view, {}, check, Cancellation()));
  EXPECT_EQ(seen, kRows);

  Cancellation stop;
  stop.cancel();
  EXPECT_TRUE(fails_with(read_rows(view, {}, check, stop), Code::kCancelled, "cancelled"));
  EXPECT_TRUE(fails_with(read_rows(view, {{"z"}}, check, stop), Code::kNotFound, "no column"));
  EXPECT_TRUE(fails_with(read_rows(view, {{"x", "x"}}, check, stop), Code::kInvalid, "twice"));
}

TEST(Rows, AndChangesSpanManyBlocks) {
  TestDb db(kShop);
  constexpr int kRows = 20'000;
  std::string forms = "[";
  Lines expected;
  for (int i = 0; i < kRows; ++i) {
    forms += fmt::format(R"({{:line/order {{:order/id {}}} :line/n {}}})", i * 7919 % kRows, i);
    expected.push_back(fmt::format("[{}]", i));
  }
  must(db.transact(forms + "]"));
  db.index(256);
  EXPECT_EQ(rows_of(db.db(), "line", {.columns = {"order"}, .sort_bytes = 300 * kKiB}), expected);
  EXPECT_EQ(changes_of(db.db(), "line", 0, 1).size(), expected.size());
}

TEST(Changes, FollowKeysRatherThanEntities) {
  TestDb db(kShop);
  must(db.transact(R"([{:db/id "o" :order/id 1} {:line/order "o" :line/n 1}])"));
  must(db.transact("[[:db/add [:order/id 1] :order/id 2]]"));
  must(db.transact("[[:db/retractEntity [:order/id 2]]]"));
  must(db.transact(R"([{:order/id 2 :order/code "new"}])"));
  EXPECT_EQ(changes_of(db.db(), "line", 1, 2), (Lines{"[1 1 nil nil] > []", "[] > [2 1 nil nil]"}));
  EXPECT_EQ(changes_of(db.db(), "order", 2, 4), Lines{R"([nil 2 nil] > ["new" 2 nil])"});
  EXPECT_EQ(changes_of(db.db(), "line", 0, 4), Lines{});
  EXPECT_EQ(changes_of(db.db(), "order", 4, 2), Lines{});
}

TEST(Types, AreWrittenAsTextAndAsJson) {
  struct Case {
    std::string_view edn, sql_type, text, json;
  };
  for (const Case& c : std::initializer_list<Case>{
           {"nil", "", "", "null"},
           {"false", "", "false", "false"},
           {"-9223372036854775808", "", "-9223372036854775808", "-9223372036854775808"},
           {"1.0", "", "1.0", "1.0"},
           {"##-Inf", "", "-Inf", R"("-Inf")"},
           {"1.50M", "", "1.50", R"("1.50")"},
           {":a/b", "", ":a/b", R"(":a/b")"},
           {R"(#bytes "00ff")", "", R"(\x00ff)", R"("\\x00ff")"},
           {R"(#inst "1969-12-31")", "date", "1969-12-31", R"("1969-12-31")"},
           {"#inst 1", "date", "1970-01-01T00:00:00.001Z", R"("1970-01-01T00:00:00.001Z")"},
           {R"("{\"a\": [1]}")", "jsonb", R"({"a": [1]})", R"({"a": [1]})"},
           {R"("[1,\n2]")", "json", "[1,\n2]", "[1, 2]"},
           {R"("\"a\"")", "jsonb", R"("a")", R"("a")"},
           {R"("{},\"id\":{}")", "jsonb", R"({},"id":{})", R"("{},\"id\":{}")"},
           {R"([1 nil ["a" :k]])", "", R"([1,null,["a",":k"]])", R"([1,null,["a",":k"]])"}}) {
    const Value value = must(to_value(must(edn::read(c.edn))));
    const TableColumn column{.type = value.type(), .sql_type = std::string(c.sql_type)};
    std::string text;
    std::string json;
    append_text(text, column, value);
    append_json(json, column, value);
    EXPECT_EQ(text, c.text);
    EXPECT_EQ(json, c.json);
  }
}

TEST(Types, AllHaveSqlNamesThatAreNeverTheUsers) {
  for (auto code = raw(ValueType::kBoolean); code < raw(ValueType::kTop); ++code) {
    const TypeNames& plain = type_names({.type = ValueType{code}});
    EXPECT_FALSE(plain.postgres.empty() || plain.sqlite.empty());
    EXPECT_EQ(&type_names({.type = ValueType{code}, .sql_type = "text); DROP TABLE t"}), &plain);
  }
  EXPECT_EQ(type_names({.type = ValueType::kLong, .sql_type = "date"}).postgres, "bigint");
  EXPECT_EQ(type_names({.type = ValueType::kLong, .many = true}).json, "array");
}

TEST(Spreadsheets, GetAnApostropheBeforeWhatTheyWouldRun) {
  for (const char* text : {"=1", "+1", "-a", "@x", "\tx", "\rx", " \n=1", "\uff1d1", "''=1"}) {
    EXPECT_TRUE(needs_apostrophe(text)) << text;
  }
  for (const char* text : {"", "'", "'tis", "a=1", " a", "1-2"}) {
    EXPECT_FALSE(needs_apostrophe(text)) << text;
  }
}

TEST(Tables, HaveNoRowForAKeyOfAnotherLength) {
  TestDb db(kShop);
  must(db.transact(R"([{:db/id "o" :order/id 7} {:line/order "o" :line/n 1}])"));
  const TableView view = must(open_table(db.db(), "line"));
  const auto has_row = [&](std::string_view key) {
    const Value cell = must(to_value(must(edn::read(key))));
    return must(find_row(view.db, *view.schema, *view.key, cell)).has_value();
  };
  EXPECT_TRUE(has_row("[7 1]"));
  for (const char* key : {"[]", "[7]", "[7 1 1]", "[7 1 1 1 1 1 1 1 1 1 1 1]", "7"}) {
    EXPECT_FALSE(has_row(key)) << key;
  }
}

}  // namespace
}  // namespace varve::table
