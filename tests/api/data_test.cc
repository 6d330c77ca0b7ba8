#include "varve/data.h"

#include <gtest/gtest.h>

namespace varve {
namespace {

Data parsed(std::string_view edn) { return Data::parse(edn).value(); }

TEST(Data, BuiltValuesEqualParsedOnes) {
  const Data built = Data::map({{":a", Data::vector({nullptr, true, 1, 2.5, "x\"]"})},
                                {"b", Data::keyword(":k/w")},
                                {"c", Instant(std::chrono::hours(24))}});
  EXPECT_EQ(built, parsed(R"({:a [nil true 1 2.5 "x\"]"] :b :k/w :c #inst "1970-01-02"})"));
  EXPECT_EQ(parsed(built.to_edn()), built);
  EXPECT_EQ(built.to_json(),
            R"({"a":[null,true,1,2.5,"x\"]"],"b":":k/w","c":"1970-01-02T00:00:00.000Z"})");
  EXPECT_EQ(Data::vector({Data::vector({1})}).to_edn(), "[[1]]");
}

TEST(Data, Kinds) {
  using enum Data::Kind;
  std::vector<Data::Kind> kinds;
  for (const Data& item : parsed(R"([nil true 1 1.0 "s" :k s () [] {} #{} #inst 0 1M])").items()) {
    kinds.push_back(item.kind());
  }
  EXPECT_EQ(kinds, (std::vector{kNil, kBoolean, kLong, kDouble, kString, kKeyword, kSymbol, kList,
                                kVector, kMap, kSet, kInstant, kTagged}));
}

TEST(Data, AccessorsGiveNothingForAnotherKind) {
  const Data data = parsed(R"({:n 7 :s "x" :k :y :d 1.50M :v [false 0.5]})");
  EXPECT_EQ(data["n"].as_long(), 7);
  EXPECT_EQ(data["s"].as_string(), "x");
  EXPECT_EQ(data[":k"].as_keyword(), "y");
  EXPECT_EQ(data["v"][0].as_boolean(), false);
  EXPECT_EQ(data["v"][1].as_double(), 0.5);
  EXPECT_EQ(data["d"].tag(), "bigdec");
  EXPECT_EQ(data["d"].untagged().as_string(), "1.50");
  EXPECT_EQ(data.entries().size(), 5);

  EXPECT_FALSE(data["n"].as_double() || data["k"].as_string() || data["n"].as_instant());
  EXPECT_TRUE(data.items().empty() && data["v"].entries().empty());
  EXPECT_EQ(data["missing"][3]["deeper"], Data());
  EXPECT_EQ(data["v"][2], Data());
  EXPECT_EQ(parsed("[:a 1]")["a"], Data());
}

TEST(Data, APartOutlivesItsWhole) {
  const Data part = parsed(R"([["a string too long to be stored inline"]])")[0][0];
  EXPECT_EQ(part.as_string(), "a string too long to be stored inline");
}

TEST(Data, BadTextIsPlaced) {
  EXPECT_EQ(Data::parse("[1\n 2x]").error().place, "line 2, column 2");
}

}  // namespace
}  // namespace varve
