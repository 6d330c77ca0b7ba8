#include "tx/rows.h"

#include <gtest/gtest.h>

#include "model/convert.h"
#include "support/random_datoms.h"
#include "support/test_db.h"

namespace varve::test {
namespace {

constexpr const char* kShop = R"([
  {:db/ident :item/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :item/name :db/valueType :db.type/string :varve/required true}
  {:db/ident :item/code :db/valueType :db.type/string :db/unique :db.unique/value}
  {:db/ident :item/alias :db/valueType :db.type/string :db/unique :db.unique/identity}
  {:db/ident :item/tags :db/valueType :db.type/string :db/cardinality :db.cardinality/many}
  {:db/ident :item/parent :db/valueType :db.type/ref :varve/refersTo :item/id}
  {:db/ident :line/item :db/valueType :db.type/ref :varve/refersTo :item/id}
  {:db/ident :line/number :db/valueType :db.type/long}
  {:db/ident :line/key :db/valueType :db.type/tuple :db/tupleAttrs [:line/item :line/number]
   :db/unique :db.unique/identity}
  {:db/ident :note/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :note/line :db/valueType :db.type/ref :varve/refersTo :line/key}])";

// From a vector of attributes, and then a vector for each row.
RowBatch batch_of(const std::string& text) {
  const std::vector<edn::Form> lines = must(edn::read_all(text));
  RowBatch batch;
  for (const edn::Form& name : lines[0].items()) batch.fields.push_back({name.text()});
  for (const edn::Form& row : std::span(lines).subspan(1)) {
    for (std::size_t i = 0; i < row.items().size(); ++i) {
      batch.fields[i].cells.push_back(must(to_value(row.items()[i])));
    }
  }
  return batch;
}

class RowWrites : public testing::Test {
 protected:
  // How many datoms it commits, besides the transaction's instant.
  Result<std::size_t> write(const std::string& text, bool deletes = false) {
    RowBatch batch = batch_of(text);
    batch.deletes = deletes;
    VARVE_ASSIGN(const auto prepared, tx::prepare_rows(db_, batch, 0, limits_));
    if (!prepared) return 0;
    db_.apply(prepared->transaction);
    return prepared->transaction.datoms.size() - 1;
  }

  void expect_same_as_forms(const std::string& rows, const std::string& forms) {
    const auto direct = must(tx::prepare_rows(db_, batch_of(rows), 5, limits_));
    const auto general = must(tx::prepare(db_, must(edn::read(forms)), 5, limits_));
    ASSERT_TRUE(direct);
    EXPECT_EQ(describe(direct.value().transaction.datoms), describe(general.transaction.datoms));
    EXPECT_EQ(direct.value().transaction.next_entity, general.transaction.next_entity);
    db_.apply(general.transaction);
  }

  Limits limits_;
  Db db_ = TestDb(kShop).db();
};

TEST_F(RowWrites, NewRowsGiveTheDatomsThatFormsWould) {
  expect_same_as_forms(
      R"([:item/name :item/id :item/code] ["b" 2 nil] ["a" 1 "x"])",
      R"([{:item/id 2 :item/name "b"} {:item/id 1 :item/name "a" :item/code "x"}])");
  expect_same_as_forms("[:line/item :line/number] [1 1] [2 1] [1 2]",
                       "[{:line/item [:item/id 1] :line/number 1} {:line/item [:item/id 2] "
                       ":line/number 1} {:line/item [:item/id 1] :line/number 2}]");
  expect_same_as_forms("[:note/id :note/line] [1 [1 2]] [2 nil]",
                       "[{:note/id 1 :note/line [:line/key [[:item/id 1] 2]]} {:note/id 2}]");
}

TEST_F(RowWrites, OnlyDifferencesAreCommitted) {
  const std::string head = "[:item/id :item/name :item/code :item/tags :item/parent]";
  const std::string first = head + R"([1 "a" "x" ["p" "q"] 2] [2 "b" nil nil 1])";
  EXPECT_EQ(must(write(first)), 9U);
  EXPECT_EQ(must(write(first)), 0U);
  EXPECT_EQ(must(write(head + R"([1 "a" nil ["q" "r"] 2] [2 "b" "x" nil 1] [3 "c" nil nil nil])")),
            6U);
  EXPECT_EQ(must(write("[:item/id] [3] [4]", true)), 2U);
  EXPECT_EQ(must(write("[:item/id] [3]", true)), 0U);
}

TEST_F(RowWrites, EveryRuleHoldsForNewRowsToo) {
  must(write(R"([:item/id :item/name :item/code :item/alias] [1 "a" "x" "y"])"));
  limits_.max_indexed_value_bytes = 8;
  limits_.max_value_bytes = 16;
  limits_.max_transaction_bytes = 150;
  const std::vector<std::pair<std::string, std::string>> refusals = {
      {R"([:item/id :item/name] [2 "b"] [2 "c"])", "key 2: it is given twice"},
      {R"([:item/id :item/name] [nil "b"])", "no :item/id"},
      {R"([:item/name] ["b"])", "no :item/id"},
      {R"([:item/id :item/name] [2 nil])", ":item/name"},
      {R"([:item/id] [2])", ":item/name"},
      {R"([:item/id :item/name] [2 7])", "takes a string"},
      {R"([:item/id :item/name] [2 "b"] [3])", "number of rows"},
      {R"([:item/id :note/id] [2 2])", "another table"},
      {R"([:item/id :item/name :item/code] [2 "b" "x"])", "must be unique"},
      {R"([:item/id :item/name :item/alias] [2 "b" "y"])", "must be unique"},
      {R"([:item/id :item/name :item/code] [2 "b" "z"] [3 "c" "z"])", "must be unique"},
      {R"([:item/id :item/name :item/parent] [2 "b" 9])", "key 2: :item/parent refers to"},
      {R"([:line/item :line/number] [9 1])", "which no row has"},
      {R"([:item/id :item/name :item/code] [2 "b" "123456789"])", "--max-indexed-value-bytes"},
      {R"([:item/id :item/name] [2 "12345678901234567"])", "--max-value-bytes"},
      {R"([:item/id :item/name] [2 "b"] [3 "c"] [4 "d"] [5 "e"])", "--max-transaction-bytes"},
      {R"([:db/ident] [:a/b])", "no table"},
  };
  for (const auto& [rows, reason] : refusals) {
    const auto written = write(rows);
    EXPECT_TRUE(!written && written.error().message().contains(reason))
        << rows << ": " << (written ? "accepted" : written.error().message());
  }
}

}  // namespace
}  // namespace varve::test
