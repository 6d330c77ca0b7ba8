#include "transfer/files/loaded.h"

namespace varve::test {
namespace {

TEST(JsonFile, EveryShapeGivesTheSameRowsWhateverItsName) {
  for (const char* text :
       {R"([{"id":1},{"N":"x","id":2}])", "{\"id\":1}\r\n\r\n{\"id\":2,\"N\":\"x\"}",
        R"({"n":2,"box":[1,2],"errors":[],"data":[{"id":1,"N":null},{"id":2,"N":"x"},],"z":{}})"}) {
    for (const char* name : {"t.json", "t.csv", "t"}) {
      EXPECT_EQ(table_text(text, {}, name), R"(id:long n:string | 1 null | 2 "x")") << text;
    }
  }
  EXPECT_EQ(table_text("[a],b\n1,2\n"), "a:long b:long | 1 2");
  EXPECT_EQ(table_text("a,b\n1,2\n", {}, "t.json"), "a:long b:long | 1 2");
  EXPECT_EQ(table_text("[]"), "");
}

TEST(JsonFile, ALoneObjectIsARowUnlessItHoldsRows) {
  const char* order = R"({"id":1,"lines":[{"n":2}]})";
  EXPECT_EQ(table_text(R"({"id":1})"), "id:long | 1");
  EXPECT_TRUE(noted(order, "the rows are those of \"lines\""));
  EXPECT_EQ(must(load(order, {}, "t.jsonl")).columns, "id:long lines:json");
  const char* graph = R"({"nodes":[{"a":1}],"links":[{"b":2}]})";
  EXPECT_TRUE(refused(graph, "\"nodes\", \"links\"; choose one with --json-array"));
  EXPECT_EQ(table_text(graph, {.json_array = "links"}), "b:long | 2");
}

TEST(JsonFile, NumbersKeepEveryDigit) {
  EXPECT_EQ(
      table_text(
          R"([{"a":9007199254740993,"b":1.10,"c":123456789012345678901,"d":1e2,"e":1.234},{"d":NaN}])"),
      R"(a:long b:bigdec c:bigint d:double e:bigdec | 9007199254740993 "1.10" "123456789012345678901" 100.0 "1.234" | null null null "NaN" null)");
}

TEST(JsonFile, StringsAreTypedOnlyWhereJsonHasNoOtherWay) {
  EXPECT_EQ(
      must(
          load(
              R"([{"a":"12","b":"true","c":"2024-03-25","d":"0.99","e":"[1]","f":"1e3","g":"123e4567-e89b-12d3-a456-426614174000"}])"))
          .columns,
      "a:string b:string c:date d:bigdec e:string f:string g:uuid");
  EXPECT_EQ(table_text(R"([{"a":1776,"b":1},{"a":" Up\u00e9 ","b":"2"},{"a":"","b":""}])"),
            R"(a:string b:long | "1776" 1 | " Upé " 2 | "" null)");
}

TEST(JsonFile, ArraysAreSetsOnlyIfNoItemIsLost) {
  EXPECT_EQ(table_text(R"([{"a":["y","x"],"b":[1,2]},{"a":[]}])"),
            R"(a:string[] b:long[] | ["x","y"] [1,2] | null null)");
  EXPECT_TRUE(noted(R"([{"a":["y","x"]}])", "--type a=json"));
  for (const std::string array : {"[2,1]", "[1,1]", "[0.5,1.5]", "[1,null]", "[[1],[2]]"}) {
    EXPECT_EQ(table_text("[{\"a\":" + array + "}]"), "a:json | \"" + array + "\"");
  }
}

TEST(JsonFile, WhatIsNestedBecomesJsonText) {
  EXPECT_EQ(table_text(R"([{"a": { "k" : [ 1.50, "\u00e9 ]" ] }}, {"a":"x"}, {"a":3}])"),
            R"(a:json | "{\"k\":[1.50,\"é ]\"]}" | "\"x\"" | "3")");
}

TEST(JsonFile, FaultsAreNamedByLine) {
  EXPECT_TRUE(
      refused("[\n{\"a\":1},\n{\"a\":\n tru}\n]", "line 4: this is not valid JSON: \"tru\""));
  EXPECT_TRUE(refused("{\"a\":1}\n{\"a\":[1 2]}\n", "line 2: this is not valid JSON"));
  EXPECT_TRUE(refused("{\"a\":1}\n{\"a\":\"x}\n{\"a\":3}\n",
                      "line 2: this is not valid JSON: a string is not closed"));
  EXPECT_TRUE(
      refused("{\"a\":1}\n{\"a\":2\n", "line 2: the JSON value that starts here never ends"));
  EXPECT_TRUE(refused("[{\"a\":1},\n{\"a\":2}", "line 2: expected a comma or ]"));
  EXPECT_TRUE(refused("[{\"a\":1},\n5]", "line 2: expected an object"));
  EXPECT_TRUE(refused("[{\"a\":1}]\n[{\"a\":2}]", "line 2: expected nothing after the array"));
  EXPECT_TRUE(refused(R"([{"a":1},{"a":1,"a":2}])", "record 2: the key \"a\" is given twice"));
  EXPECT_TRUE(refused("[{\"a\":" + std::string(5000, '[') + std::string(5000, ']') + "}]",
                      "--max-nesting"));
  EXPECT_TRUE(refused("{\"a\":1}\n{\"a\":\"x\"}", "line 2, key \"a\"",
                      {.forced = {{"a", {ValueType::kLong}}}}));
}

TEST(JsonFile, RowsMayLieDeeperInAnAnswer) {
  const char* answer = R"({"meta":{},"data":{"n":2,"items":[{"id":1},{"id":2}]},"ok":true})";
  EXPECT_EQ(table_text(answer), "id:long | 1 | 2");
  EXPECT_TRUE(noted(answer, "those of \"data.items\", and the rest"));
  const char* both = R"({"meta":{"links":[{"b":2}]},"rows":[{"a":1}]})";
  EXPECT_EQ(table_text(both), "a:long | 1");
  EXPECT_EQ(table_text(both, {.json_array = "meta.links"}), "b:long | 2");
  EXPECT_TRUE(refused(R"({"a":{"r":[{}]},"b":{"r":[{}]}})", "\"a.r\", \"b.r\""));
}

TEST(JsonFile, NoColumnOfJsonHoldsABareNan) {
  EXPECT_EQ(table_text("id,a\n1,\"[1.5, NaN]\"\n"), R"(id:long a:string | 1 "[1.5, NaN]")");
  EXPECT_EQ(table_text("id,a\n1,\"{\"\"k\"\":Infinity}\"\n"),
            R"(id:long a:string | 1 "{\"k\":Infinity}")");
  EXPECT_EQ(table_text(R"([{"a":{}},{"a":NaN},{"a":" NaN"}])"),
            R"(a:json | "{}" | "\"NaN\"" | "\" NaN\"")");
}

TEST(JsonFile, ATypeGoesByTheNameThatAColumnEndsUpWith) {
  std::string text;
  for (int row = 0; row < 5000; ++row) text += "{\"price $\":1}\n";
  text += "{\"price €\":2}\n";
  const Loaded loaded = must(load(text, {.forced = {{"price_dollar", {ValueType::kString}}}}));
  EXPECT_EQ(loaded.columns, "price_dollar:string price_euro:long");
  EXPECT_EQ(loaded.rows.size(), 5001);
}

}  // namespace
}  // namespace varve::test
