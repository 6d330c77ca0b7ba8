#include "index/tree.h"

#include <gtest/gtest.h>

#include "index/order.h"
#include "index/tree_reader.h"
#include "support/expect.h"
#include "support/random_datoms.h"

namespace varve::test {
namespace {

using index::Order;

std::vector<std::uint64_t> entities_in(const index::Tree& tree) {
  const blob::Blobs none;
  const index::Bounds all = index::Bounds::of({});
  index::TreeReader reader(tree, none, 0, UINT64_MAX, blob::Caching::kKeep);
  std::vector<std::uint64_t> found;
  for (auto rows = must(reader.seek(all)); !rows.empty(); rows = must(reader.next())) {
    for (std::size_t row = rows.begin; row < rows.end; ++row)
      found.push_back(raw(rows.leaf->rows.e[row]));
  }
  return found;
}

TEST(Tree, GrowsAndShrinksToNothingLikeASet) {
  std::mt19937_64 random(1);
  for (const bool ascending : {true, false}) {
    index::Tree tree;
    std::vector<std::uint64_t> entities(20'000);
    std::iota(entities.begin(), entities.end(), 1);
    if (!ascending) std::ranges::shuffle(entities, random);
    std::set<std::uint64_t> model(entities.begin(), entities.end());
    for (const std::uint64_t e : entities) {
      tree.insert(Order::kEavt, {EntityId{e}, AttrId{1}, ValueView::integer(0), e});
    }
    for (const std::uint64_t e : entities) {
      if (model.size() % 2500 == 0) {
        ASSERT_EQ(entities_in(tree), std::vector(model.begin(), model.end()));
        ASSERT_EQ(tree.size(), model.size());
      }
      const index::Key key = {EntityId{e}, AttrId{1}, ValueView::integer(0)};
      ASSERT_EQ(tree.erase(Order::kEavt, key), e);
      ASSERT_EQ(tree.erase(Order::kEavt, key), std::nullopt);
      model.erase(e);
    }
    EXPECT_TRUE(tree.empty());
  }
}

TEST(Order, SeparatorsLieBetweenAndLeadsNeverDecrease) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 20'000; ++round) {
    const auto order = static_cast<Order>(round % 4);
    Datoms rows;
    for (int i = 0; i < 2; ++i) {
      rows.push_back({EntityId{1 + random() % 2}, static_cast<AttrId>(1 + random() % 2),
                      random_value(random, 14), 1});
    }
    if (index::compare(order, rows, 0, index::key_at(rows, 1)) >= 0) continue;
    const Datom between = index::separator(order, rows[0], rows[1]);
    ASSERT_TRUE(index::compare(order, rows, 0, {between.e, between.a, between.v}) < 0);
    ASSERT_TRUE(index::compare(order, rows, 1, {between.e, between.a, between.v}) >= 0);
    ASSERT_LE(index::lead_of(order, index::key_at(rows, 0)),
              index::lead_of(order, index::key_at(rows, 1)));
  }
}

}  // namespace
}  // namespace varve::test
