#include "storage/verify.h"

#include <gtest/gtest.h>

#include "support/expect.h"

namespace varve::test {
namespace {

Transaction stating(T t, const char* text, bool added = true) {
  Transaction transaction{.t = t};
  transaction.datoms.push_back({EntityId{7}, builtin::kDoc, ValueView::string(text), t, added});
  return transaction;
}

TEST(Verify, FindsAnIndexThatDisagreesWithTheLog) {
  storage::Database database;
  database.apply(stating(0, "a"));
  database.apply(stating(1, "a", false));
  EXPECT_EQ(must(storage::verify(database)), 2U);
  database.log.append(stating(2, "b"));
  database.db.apply(stating(2, "c"));
  EXPECT_TRUE(fails_with(storage::verify(database), Code::kDamaged, "EAVT are not the log's"));
}

TEST(Verify, FindsARetractionOfNothing) {
  storage::Database database;
  database.apply(stating(0, "a", false));
  EXPECT_TRUE(fails_with(storage::verify(database), Code::kDamaged, "out of order"));
}

}  // namespace
}  // namespace varve::test
