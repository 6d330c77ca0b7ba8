#include <fmt/format.h>

#include "support/test_db.h"

namespace varve::tx {
namespace {

TEST(Deletions, CascadeAlongALongChainUpToTheTransactionsLimit) {
  test::TestDb db(R"([
    {:db/ident :n/id :db/valueType :db.type/long :db/unique :db.unique/identity}
    {:db/ident :n/up :db/valueType :db.type/ref :varve/refersTo :n/id :varve/onDelete :cascade}])");
  constexpr std::size_t kRows = 50'000;
  std::string forms = "[";
  for (std::size_t i = 0; i < kRows; ++i) {
    forms += fmt::format(R"({{:db/id "{0}" :n/id {0} :n/up "{1}"}})", i, (i + 1) % kRows);
  }
  test::must(db.transact(forms + "]"));
  constexpr std::string_view kDelete = "[[:db/retractEntity [:n/id 7]]]";
  db.limits.max_transaction_bytes = 64 * kKiB;
  EXPECT_TRUE(test::fails_with(db.transact(kDelete), Code::kLimit, "--max-transaction-bytes"));
  db.limits = {};
  EXPECT_EQ(test::must(db.transact(kDelete)).transaction.datoms.size(), 2 * kRows + 1);
}

}  // namespace
}  // namespace varve::tx
