#include "transfer/import/key_list.h"

#include <algorithm>
#include <array>
#include <random>

#include "model/tuple.h"
#include "support/expect.h"

namespace varve::transfer::importer {
namespace {

std::vector<KeyEntry> read_back(const KeyList& list) {
  std::vector<KeyEntry> entries;
  KeyCursor cursor(list);
  for (; !cursor.done(); cursor.next()) entries.push_back(cursor.entry());
  test::must(cursor.status());
  return entries;
}

TEST(KeyList, SortsWhateverItsCapacity) {
  std::mt19937_64 random(7);
  Spill spill;
  for (const std::size_t capacity : {1, 7, 1000, 100'000}) {
    for (const std::uint64_t count : {0, 1, 999, 5000}) {
      KeyList shuffled(spill, capacity);
      KeyList ascending(spill, capacity);
      std::vector<KeyEntry> expected;
      std::vector<KeyEntry> in_order;
      for (std::uint64_t row = 0; row < count; ++row) {
        shuffled.add(expected.emplace_back(KeyEntry{{random() % 3, random() % 500}, row}));
        ascending.add(in_order.emplace_back(KeyEntry{{0, row / 2}, row}));
      }
      test::must(shuffled.finish());
      test::must(ascending.finish());
      std::ranges::sort(expected);
      EXPECT_TRUE(read_back(shuffled) == expected) << capacity << ' ' << count;
      EXPECT_TRUE(read_back(ascending) == in_order) << capacity << ' ' << count;
    }
  }
}

TEST(KeyList, FindsTheEarliestRepeat) {
  Spill spill;
  KeyList list(spill, 2);
  std::uint64_t row = 0;
  for (const std::uint64_t key : {1, 9, 4, 9, 1, 9}) list.add({{0, key}, row++});
  test::must(list.finish());
  const auto repeat = test::must(first_repeat(list));
  ASSERT_TRUE(repeat);
  EXPECT_EQ(repeat->first, 1);
  EXPECT_EQ(repeat->second, 3);
}

TEST(Fingerprint, KeepsLongsInOrderAndPartsApart) {
  const auto of = [](auto... values) { return fingerprint_of(std::array{values...}); };
  const auto n = ValueView::integer;
  const auto s = ValueView::string;
  EXPECT_LT(of(n(-1)), of(n(0)));
  EXPECT_LT(of(n(1), n(9)), of(n(2), n(-9)));
  EXPECT_NE(of(s("ab"), s("c")), of(s("a"), s("bc")));
  EXPECT_NE(of(s("a"), ValueView()), of(ValueView(), s("a")));
  EXPECT_EQ(of(make_tuple_value(std::array{s("a"), n(1)}).view()), of(s("a"), n(1)));
}

}  // namespace
}  // namespace varve::transfer::importer
