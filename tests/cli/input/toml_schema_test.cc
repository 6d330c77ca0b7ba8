#include "cli/input/toml_schema.h"

#include "edn/text.h"
#include "support/expect.h"

namespace varve::cli {
namespace {

TEST(TomlSchema, BecomesAttributeMapsInTheOrderWritten) {
  const auto schema = read_toml_schema(R"(
schema-version = 1
[[attribute]]
name = "seen"
type = "instant"
index = true
no-history = true

[[attribute]]
group = "lake"
name = "tags"
type = "keyword"
cardinality = "many"

[[entity]]
name = "lake"
[entity.attributes]
name = { type = "string", unique = "identity", doc = "As on the map", many = false }
"frozen?" = "boolean"
cores = { type = "ref", many = true, component = true, index = false }
)");
  EXPECT_EQ(edn::print(test::must(schema)), edn::print(test::must(edn::read(R"([
    {:db/ident :lake/name :db/valueType :db.type/string :db/unique :db.unique/identity
     :db/doc "As on the map" :db/cardinality :db.cardinality/one}
    {:db/ident :lake/frozen? :db/valueType :db.type/boolean}
    {:db/ident :lake/cores :db/valueType :db.type/ref :db/cardinality :db.cardinality/many
     :db/isComponent true}
    {:db/ident :seen :db/valueType :db.type/instant :db/index true :db/noHistory true}
    {:db/ident :lake/tags :db/valueType :db.type/keyword :db/cardinality :db.cardinality/many}])"))));
}

TEST(TomlSchema, ExpressesKeysAndConstraints) {
  const auto schema = read_toml_schema(R"(
[[entity]]
name = "line"
[entity.attributes]
order = { type = "ref", refers-to = "order/id", on-delete = "cascade", required = true }
day = { type = "instant", sql-type = "date", required = false }
key = { type = "tuple", members = ["order", "day"], key = true }
)");
  EXPECT_EQ(edn::print(test::must(schema)), edn::print(test::must(edn::read(R"([
    {:db/ident :line/order :db/valueType :db.type/ref :varve/refersTo :order/id
     :varve/onDelete :cascade :varve/required true}
    {:db/ident :line/day :db/valueType :db.type/instant :varve/sqlType "date"}
    {:db/ident :line/key :db/valueType :db.type/tuple :db/tupleAttrs [:line/order :line/day]
     :varve/key true :db/unique :db.unique/identity}])"))));
  const std::string start = "[[attribute]]\nname = 'a'\ntype = 'ref'\n";
  for (const auto& [option, message] :
       {std::pair("refers-to = 'order'", "order/id"), std::pair("on-delete = 'drop'", "cascade"),
        std::pair("members = 'a'", "an array"), std::pair("members = [1]", "a string")}) {
    EXPECT_TRUE(test::fails_with(read_toml_schema(start + option), Code::kInvalid, message));
  }
}

TEST(TomlSchema, MistakesAreNamedAndPlaced) {
  const std::string lake = "[[entity]]\nname = 'lake'\n[entity.attributes]\n";
  const std::map<std::string, std::string> cases{
      {lake + "a = 'text'", "line 4, column 5: type cannot be \"text\"; use one of: boolean"},
      {lake + "a = 'long double'", "type cannot be"},
      {lake + "a = 3", "line 4, column 5: type must be a string"},
      {lake + "a = {many = true}", "line 4, column 1: lake/a has no type"},
      {lake + "a = {type = 'long', uniq = 'value'}", "line 4, column 21: \"uniq\" has no meaning"},
      {lake + "a = {type = 'long', index = 'yes'}", "index must be true or false"},
      {lake + "a = {type = 'long', many = true, cardinality = 'one'}", "both many and cardinality"},
      {lake + "'a b' = 'long'", "line 4, column 1: \"a b\" cannot be part of a keyword"},
      {lake + "a = 'long'\n[[attribute]]\ngroup = 'lake'\nname = 'a'\ntype = 'long'",
       "line 5, column 1: lake/a is declared twice"},
      {lake + lake, "the entity lake is declared twice"},
      {lake + "a = long", "line 4, column 5: this is not TOML"},
      {lake + "a = '\xe9'", "line 4, column 6: the text is not UTF-8"},
      {"[entity]\nname = 'lake'", "begin each with [[entity]]"},
      {"[[entity]]", "this table has no name"},
      {"schema-version = 2", "schema-version must be 1"},
      {"a = " + std::string(100'000, '['), "this is not TOML"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_TRUE(test::fails_with(read_toml_schema(text), Code::kInvalid, message)) << message;
  }
}

TEST(TomlSchema, AnEndlessDottedKeyIsRefused) {
  std::string key;
  for (int i = 0; i < 500'000; ++i) key += "a.";
  EXPECT_TRUE(test::fails_with(read_toml_schema(key + "a = 1"), Code::kInvalid, "line 1"));
}

TEST(TomlSchema, DottedKeysThatNestOverManyLinesAreRefused) {
  std::string key = "a";
  for (int i = 0; i < 999; ++i) key += ".a";
  std::string text = key + " = [\n";
  for (int i = 0; i < 120; ++i) text += "{" + key + " = [\n";
  for (int i = 0; i < 120; ++i) text += "]}\n";
  EXPECT_TRUE(test::fails_with(read_toml_schema(text + "]"), Code::kInvalid, "too many dots"));
}

TEST(TomlSchema, ProtectionIsRefusedRatherThanIgnored) {
  for (const char* text : {"[protect.pii]\nkey = 'file:k'",
                           "[[attribute]]\nname = 'a'\ntype = 'long'\nprotection = 'protect/p'"}) {
    EXPECT_TRUE(test::fails_with(read_toml_schema(text), Code::kUnsupported, "does not encrypt"));
  }
}

}  // namespace
}  // namespace varve::cli
