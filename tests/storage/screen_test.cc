#include "storage/screen.h"

#include <gtest/gtest.h>

#include "base/limits.h"
#include "model/decimal.h"
#include "model/tuple.h"

namespace varve::test {
namespace {

// A hidden attribute takes a value of any type.
bool passes_screen(ValueView value) {
  Transaction transaction;
  transaction.datoms.push_back({tx_entity(0), builtin::kRequestReply, value});
  return storage::LogScreen().add(transaction).has_value();
}

Value tuple_around(ValueView item, std::size_t depth) {
  const Value innermost = make_tuple_value({&item, 1});
  std::string text(depth - 1, static_cast<char>(raw(ValueType::kTuple) + 1));
  text.append(innermost.view().text()).append(depth - 1, '\0');
  return {ValueType::kTuple, std::move(text)};
}

TEST(LogScreen, ChecksADeepTupleInOnePass) {
  const std::string text(64 * kKiB, 'x');
  EXPECT_TRUE(passes_screen(tuple_around(ValueView::string(text), 4096)));
  EXPECT_FALSE(passes_screen(tuple_around(ValueView::string(text), 4097)));
  EXPECT_FALSE(passes_screen(tuple_around({ValueType::kUuid, text}, 4096)));
}

TEST(LogScreen, RefusesANumberThatNoTransactionCouldState) {
  const auto nines = [](std::size_t count) {
    std::string text;
    Decimal::append_stored(text, false, std::string(count, '9'), 0);
    return Value(ValueType::kBigint, std::move(text));
  };
  EXPECT_TRUE(passes_screen(nines(Decimal::kMaxDigits)));
  EXPECT_FALSE(passes_screen(nines(Decimal::kMaxDigits + 1)));
}

}  // namespace
}  // namespace varve::test
