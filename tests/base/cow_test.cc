#include "base/cow.h"

#include <gtest/gtest.h>

#include <memory>

namespace varve {
namespace {

TEST(Cow, CopiesOnlyWhileShared) {
  Cow<int> value(1);
  const Cow<int> snapshot = value;
  EXPECT_EQ(&*snapshot, &*value);
  const int* copy = &(value.edit() = 2);
  EXPECT_EQ(*snapshot, 1);
  EXPECT_EQ(*value, 2);
  EXPECT_EQ(&value.edit(), copy);
}

TEST(Cow, FreesItsValueWithTheLastOwner) {
  Cow<std::shared_ptr<int>> first;
  EXPECT_FALSE(first);
  const std::weak_ptr<int> watch = first.edit() = std::make_shared<int>();
  auto second = first;
  first = {};
  EXPECT_FALSE(watch.expired());
  second = {};
  EXPECT_TRUE(watch.expired());
}

}  // namespace
}  // namespace varve
