#include "transfer/import/concatenate.h"
#include "transfer/import/rig.h"

namespace varve::transfer::importer {
namespace {

using ImportPlan = ImportRig;

TEST_F(ImportPlan, InfersAKeyOnlyFromColumnsThatLookLikeOne) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"people", "name,id\nAl,1\nBo,2\n", "id"},
      {"categories", "shop_id,category_id\n1,1\n2,2\n", "category_id"},
      {"orders", "o_orderkey,o_custkey\n1,5\n2,6\n", "o_orderkey"},
      {"lineitem", "l_orderkey,l_partkey,l_linenumber\n1,5,1\n1,6,2\n", "l_orderkey,l_linenumber"},
      {"partsupp", "ps_partkey,ps_suppkey,ps_qty\n1,5,7\n1,6,8\n", "ps_partkey,ps_suppkey"},
      {"lakes", "lake,depth\nTarn,1\nMere,2\n", "lake"},
      {"weather", "date,rain\n2025-01-01,1\n2025-01-02,1\n", "date"},
      {"users", "age,email\n1,a@b\n2,c@d\n", "email"},
      {"readings", "height,weight\n170,61.5\n180,72.5\n", "row_number"},
      {"bills", "paid,note\n10,x\n20,y\n", "row_number"},
      {"twins", "id,size\n1,5\n1,6\n", "row_number"},
      {"gaps", "id,size\n1,5\n,6\n", "row_number"},
      {"counted", "row_number,size\n1,5\n1,6\n", "row_number_2"},
  };
  for (const auto& [name, text, expected] : cases) {
    const ImportReport report = must(load({{name, text}}));
    const table::Table table = stored(name);
    Lines key;
    for (const std::size_t part : table.key) key.push_back(table.columns[part].name);
    EXPECT_EQ(fmt::format("{}", fmt::join(key, ",")), expected);
    EXPECT_TRUE(notes(report).contains("--key chooses another")) << name;
    EXPECT_EQ(must(load({{name, text}})).transactions, 0) << name;
  }
}

TEST_F(ImportPlan, SaysWhyAnIdIsNotTheKey) {
  const std::string said = notes(must(load({{"t", "id,n\n1,5\n2,5\n1,6\n"}})));
  EXPECT_TRUE(said.contains("id is not the key: it repeats at")) << said;
  EXPECT_TRUE(said.contains("line 4")) << said;
  EXPECT_EQ(rows("t"), (Lines{"1 1 5", "2 2 5", "3 1 6"}));
}

TEST_F(ImportPlan, OrdersTablesByTheirReferences) {
  const ImportReport report = must(
      load({{"line", "Order Id,No,part\n7,1,b\n7,2,a\n"},
            {"order", "order_id\n7\n"},
            {"part", "code\na\nb\n"}},
           {.keys = {"line.Order Id,no"}, .references = {"order_id=order", "line.part=Part"}}));
  EXPECT_EQ(report.tables.back().table.name, "line");
  EXPECT_EQ(rows("line"), (Lines{R"(7 1 "b")", R"(7 2 "a")"}));
  EXPECT_EQ(stored("line").key_attribute, "line/order_id+no");
  EXPECT_EQ(stored("line").columns[0].refers_to, "order");
  EXPECT_EQ(stored("order").columns[0].refers_to, "");
}

TEST_F(ImportPlan, AReferenceTakesTheTypeOfItsKey) {
  must(load({{"shop", "id,zip,other\n1,12345,\n"}, {"zip", "code\n01234\n12345\n"}},
            {.references = {"zip=zip", "other=zip"}}));
  EXPECT_EQ(rows("shop"), (Lines{R"(1 "12345" nil)"}));
}

TEST_F(ImportPlan, RefersToACompositeKeyThroughAFurtherColumn) {
  const Texts texts = {{"stock", "part,day\n1,2025-01-02\n"},
                       {"sale", "id,part,day\n1,1,2025-01-02\n2,1,\n"}};
  const ImportOptions options = {.keys = {"stock.part,day"}, .references = {"sale.part,day=stock"}};
  must(load(texts, options));
  EXPECT_EQ(stored("sale").columns.back().refers_to, "stock");
  EXPECT_EQ(must(load(texts, options)).transactions, 0);
  EXPECT_TRUE(refuses({{"sale", "id,part,day\n3,2,2025-01-02\n"}}, {}, Code::kConflict,
                      {"line 2", "there is no row of stock"}));
  // As an export spells it.
  must(load({{"sale", "id,part_day_ref\n2,\"[1,\"\"2025-01-02\"\"]\"\n"}}));
  EXPECT_TRUE(rows("sale")[1].contains("[1 #inst")) << rows("sale")[1];
}

TEST_F(ImportPlan, AddsNewColumnsAndLeavesAbsentOnesAlone) {
  must(load({{"t", "id,a\n1,x\n2,y\n"}}));
  const ImportReport report = must(load({{"t", "b,id\n5,2\n6,3\n"}}));
  EXPECT_EQ(report.tables[0].new_columns, Lines{"b"});
  EXPECT_EQ(report.tables[0].added, 1);
  EXPECT_EQ(rows("t"), (Lines{R"(1 "x" nil)", R"(2 "y" 5)", "3 nil 6"}));
}

TEST_F(ImportPlan, MatchesNamesThatAreNotInSnakeCase) {
  create(
      R"([{:db/ident :line-item/itemId :db/valueType :db.type/long :db/unique :db.unique/identity}
             {:db/ident :line-item/unit-price :db/valueType :db.type/bigdec}])");
  must(load({{"line_item", "itemId,Unit Price,Note\n1,2.50,x\n"}}));
  EXPECT_EQ(rows("line-item"), (Lines{R"(1 2.50M "x")"}));
}

TEST_F(ImportPlan, RefusesFlagsThatCannotHold) {
  const Texts t = {{"t", "id,n\n1,1\n"}};
  const auto invalid = [&](ImportOptions options, const std::string& text) {
    return refuses(t, std::move(options), Code::kInvalid, {text});
  };
  EXPECT_TRUE(invalid({.keys = {"idd"}}, "--key idd: there is no such column; t has id, n"));
  EXPECT_TRUE(invalid({.keys = {"id,id"}}, "distinct columns"));
  EXPECT_TRUE(invalid({.types = {"m=long"}}, "--type m=long: there is no such column"));
  EXPECT_TRUE(invalid({.types = {"n=lung"}}, "is not a type"));
  EXPECT_TRUE(invalid({.references = {"n"}}, "write --ref COL=TABLE"));
  EXPECT_TRUE(invalid({.references = {"n=u"}}, "there is no table u"));
  EXPECT_TRUE(invalid({.references = {"t.id=t"}}, "a key would be made of itself"));
  EXPECT_TRUE(refuses({{"db", "id\n1\n"}}, {}, Code::kInvalid, {"--table"}));
  must(load(t));
  EXPECT_TRUE(invalid({.references = {"n=t"}}, "stored as a plain column"));
  EXPECT_TRUE(refuses(t, {.keys = {"n"}}, Code::kConflict, {"the key of table t is id"}));
  EXPECT_TRUE(
      refuses(t, {.types = {"n=text"}}, Code::kConflict, {"column n", "cannot become string"}));
  EXPECT_TRUE(refuses({{"t", "n\n1\n"}}, {}, Code::kInvalid, {"there is no column id"}));
}

TEST_F(ImportPlan, ADryRunCountsAndCommitsNothing) {
  EXPECT_EQ(must(load({{"t", "id\n1\n2\n"}}, {.dry_run = true})).tables[0].added, 2);
  EXPECT_EQ(basis(), std::nullopt);
  must(load({{"t", "id\n1\n2\n"}}));
  const auto before = basis();
  const auto report = must(load({{"t", "id\n2\n3\n4\n"}}, {.replace = true, .dry_run = true}));
  EXPECT_EQ(report.tables[0].added, 2);
  EXPECT_EQ(report.tables[0].deleted, 1);
  EXPECT_EQ(basis(), before);
}

TEST_F(ImportPlan, NamesARowOfAFileThatHasNoColumns) {
  const Input both = concatenate(files({{"t", R"([{"id":1}])"}, {"bare", "[{},{}]"}}));
  EXPECT_TRUE(fails_with(run({both}, {.keys = {"id"}}), Code::kInvalid,
                         "bare.csv, record 1, which has no column id"));
}

}  // namespace
}  // namespace varve::transfer::importer
