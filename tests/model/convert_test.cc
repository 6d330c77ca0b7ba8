#include "model/convert.h"

#include <gtest/gtest.h>

#include <random>

#include "edn/text.h"
#include "model/decimal.h"
#include "model/tuple.h"
#include "support/expect.h"

namespace varve {
namespace {

using test::fails_with;
using test::must;

Result<Value> typed(std::string_view text, ValueType type) {
  return to_value(must(edn::read(text)), type);
}

std::vector<ValueView> views(const std::vector<Value>& values) {
  return {values.begin(), values.end()};
}

std::vector<Value> any_items(std::mt19937_64& random, int depth);

// Few enough choices that equal values and common prefixes are frequent.
Value any_value(std::mt19937_64& random, int depth) {
  const auto word = static_cast<std::int64_t>(random()) >> (random() % 2 == 0 ? 62 : 0);
  std::string bytes(random() % 3, '\0');
  for (char& c : bytes) c = "\0\1a\xff"[random() % 4];
  switch (random() % (depth > 0 ? 8 : 6)) {
    case 0:
      return {};
    case 1:
      return Value(ValueView::integer(word));
    case 2:
      return Value(ValueView::real(static_cast<double>(word) / 2));
    case 3:
      return Decimal(word).to_bigdec();
    case 4:
    case 5:
      return {ValueType::kBytes, bytes};
    default:
      return make_tuple_value(views(any_items(random, depth - 1)));
  }
}

std::vector<Value> any_items(std::mt19937_64& random, int depth) {
  std::vector<Value> items(random() % 4);
  for (Value& item : items) item = any_value(random, depth);
  return items;
}

// The order that tuples promise, worked out without their stored text.
std::strong_ordering compare_items(ValueView x, ValueView y) {
  if (x.type() != ValueType::kTuple || y.type() != ValueType::kTuple) return x <=> y;
  const std::vector<Value> xs = tuple_items(x);
  const std::vector<Value> ys = tuple_items(y);
  return std::lexicographical_compare_three_way(xs.begin(), xs.end(), ys.begin(), ys.end(),
                                                compare_items);
}

TEST(ValueOrder, IsByTypeAndThenWithinIt) {
  const auto forms = must(edn::read_all(R"(
      nil false true -9223372036854775808 -1 0 9223372036854775807
      ##-Inf -1e300 -5e-324 -0.0 0.0 5e-324 1.5 ##Inf ##NaN #inst -1 #inst 1
      #uuid "7fffffffffffffffffffffffffffffff" #uuid "80000000000000000000000000000000"
      :a :a/b :b "" "A" "a" "a\u0000" "ab" "é" #bytes "" #bytes "7f" #bytes "80" #eid 1 #tx 1
      -100N -99N 0N 9N 10N -1.5M -1.25M 0M 0.0M 0.001M 1M 1.0M 1e100M
      [] [nil] [1] [1 nil] [1 "a"] [2] [[]])"));
  std::vector<Value> values;
  for (const edn::Form& form : forms) values.push_back(must(to_value(form)));
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (std::size_t j = 0; j < values.size(); ++j) {
      ASSERT_TRUE((values[i] <=> values[j]) == (i <=> j))
          << edn::print(forms[i]) << " " << edn::print(forms[j]);
    }
    EXPECT_TRUE(values[i] < ValueView::top());
  }
}

TEST(ValueOrder, DoublesSortAsNumbersAndAllNaNsAreOne) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 50'000; ++i) {
    const auto x = std::bit_cast<double>(random());
    const auto y = std::bit_cast<double>(random());
    if (std::isnan(x)) {
      ASSERT_TRUE(ValueView::real(x) == ValueView::real(std::nan("")));
    } else if (!std::isnan(y)) {
      ASSERT_EQ(ValueView::real(x).as_double(), x);
      ASSERT_EQ(ValueView::real(x) < ValueView::real(y), x < y);
    }
  }
}

TEST(Tuple, GivesBackItsItemsAndSortsAsTheyDo) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 20'000; ++i) {
    const std::vector<Value> items = any_items(random, 2);
    const Value x = make_tuple_value(views(items));
    const Value y = make_tuple_value(views(any_items(random, 2)));
    ASSERT_TRUE(views(tuple_items(x)) == views(items)) << excerpt(x);
    ASSERT_TRUE((x <=> y) == compare_items(x, y)) << excerpt(x) << " " << excerpt(y);
  }
}

TEST(Tuple, IsReadWithoutCopyingNestedOnes) {
  const Value tuple = must(typed(R"([["a\u0000b" nil [1]] "c"])", ValueType::kTuple));
  TupleReader reader(tuple);
  const ValueView nested = reader.next().value();
  EXPECT_TRUE(nested.text().data() == tuple.view().text().data() + 1);
  EXPECT_EQ(excerpt(nested), R"(["a\u0000b" nil [1]])");
  EXPECT_TRUE(reader.next().value() == ValueView::string("c"));
  EXPECT_FALSE(reader.next().has_value());
}

TEST(Convert, AValueSurvivesAsAFormAndAsText) {
  std::mt19937_64 random(3);
  for (int i = 0; i < 10'000; ++i) {
    const Value value = any_value(random, 2);
    const std::string text = edn::print(to_form(value));
    ASSERT_TRUE(must(typed(text, value.type())) == value) << text;
  }
}

TEST(Convert, ALongServesForWiderTypes) {
  EXPECT_TRUE(must(typed("7", ValueType::kRef)) == ValueView::ref(EntityId{7}));
  EXPECT_TRUE(must(typed("7", ValueType::kInstant)) == ValueView::instant(7));
  EXPECT_EQ(excerpt(must(typed("7", ValueType::kDouble))), "7.0");
  EXPECT_EQ(excerpt(must(typed("7", ValueType::kBigint))), "7N");
  EXPECT_EQ(excerpt(must(typed("7", ValueType::kBigdec))), "7M");
  EXPECT_EQ(excerpt(must(typed("7N", ValueType::kBigdec))), "7M");
}

TEST(Convert, RefusesOtherTypesByName) {
  using enum ValueType;
  const std::vector<std::tuple<std::string, ValueType, std::string>> cases = {
      {"\"7\"", kLong, "line 1, column 1: \"7\" is not a long value"},
      {"7.0", kLong, "7.0 is not a long value"},
      {"9223372036854775808", kLong, "is not a long value"},
      {"nil", kString, "nil is not a string value"},
      {":a", kString, ":a is not a string value"},
      {"-7", kRef, "-7 is not a ref value"},
      {"\"2026-01-01\"", kInstant, "is not an instant value"},
      {"1.5", kBigdec, "write a bigdec like 1.50M"},
      {"#bigint \"1.5\"", kBigint, "is not a whole number"},
      {"#bytes \"abc\"", kBytes, "is not a value"},
      {"#tx -1", kRef, "is not a value"},
      {"#other 1", kLong, "the tags are"},
      {"[{}]", kTuple, "is not a tuple value"},
  };
  for (const auto& [text, type, fault] : cases) {
    EXPECT_TRUE(fails_with(typed(text, type), Code::kInvalid, fault)) << text;
  }
}

}  // namespace
}  // namespace varve
