#include <gtest/gtest.h>

#include <filesystem>
#include <thread>

#include "blob/store.h"
#include "support/expect.h"
#include "support/simulated_disk.h"
#include "support/temp_folder.h"

namespace varve::blob {
namespace {

using test::fails_with;
using test::must;
using test::SimulatedDisk;
using Names = std::vector<std::string>;

TEST(FolderStore, PutsReadsListsAndRemoves) {
  const test::TempFolder folder;
  const auto store = folder_store(posix_file_system(), folder.path());
  must(store->put("b", "0123456789"));
  must(store->put("a", ""));
  EXPECT_EQ(must(store->list()), (Names{"a", "b"}));
  EXPECT_EQ(must(store->size("b")), 10);
  EXPECT_EQ(must(store->read("b", 2, 3)), "234");
  EXPECT_EQ(must(store->read("b", 8, 100)), "89");
  must(store->remove("b"));
  must(store->remove("b"));
  EXPECT_TRUE(fails_with(store->read("b", 0, 1), Code::kNotFound, store->place_of("b")));
  EXPECT_TRUE(fails_with(store->size("b"), Code::kNotFound, folder.path("b")));
}

TEST(FolderStore, RefusesNamesThatLeaveTheFolderOrLookTemporary) {
  SimulatedDisk disk;
  const auto store = folder_store(disk, ".");
  for (const std::string& name : Names{"", "..", "../x", "a/b", "a.tmp", std::string("a\0b", 3)}) {
    EXPECT_TRUE(fails_with(store->put(name, "x"), Code::kInvalid, "cannot name a blob"));
    EXPECT_TRUE(fails_with(store->read(name, 0, 1), Code::kInvalid, "cannot name a blob"));
    EXPECT_TRUE(fails_with(store->remove(name), Code::kInvalid, "cannot name a blob"));
  }
  EXPECT_EQ(disk.operations(), 0);
}

TEST(FolderStore, KeepsFewFilesOpenWhileThreadsReadMany) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  constexpr int kBlobs = 400;
  const test::TempFolder folder;
  for (int n = 0; n < kBlobs; ++n) {
    const std::string name = std::to_string(n);
    must(must(posix_file_system().open(folder.path(name), FileSystem::Mode::kCreate))
             ->write(0, name));
  }
  const auto before = descriptors();
  const auto store = folder_store(posix_file_system(), folder.path());
  std::vector<std::jthread> readers;
  for (const int stride : {1, 3, 7}) {
    readers.emplace_back([&, stride] {
      for (int n = 0; n < 5 * kBlobs; ++n) {
        const std::string name = std::to_string(n * stride % kBlobs);
        EXPECT_EQ(store->read(name, 0, 10).value_or("failed"), name);
      }
    });
  }
  readers.clear();
  EXPECT_LE(descriptors() - before, 128);
}

TEST(FolderStore, KeepsBlobsWholeOrAbsentAtEveryFault) {
  using enum SimulatedDisk::Fault;
  const std::string bytes(3000, 'x');
  for (std::uint64_t seed = 0; seed < 90; ++seed) {
    for (std::uint64_t n = 0;; ++n) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", operation " << n);
      SimulatedDisk disk(seed);
      auto store = folder_store(disk, ".");
      must(store->put("old", bytes));
      disk.schedule(std::array{kError, kKill, kPowerLoss}[seed % 3], n);
      const bool put = store->put("new", bytes).has_value();
      const bool removed = put && store->remove("old");
      disk.lose_power();
      disk.restart();

      const std::uint64_t operations = disk.operations();
      store = folder_store(disk, ".");
      const Names names = must(store->list());
      for (const std::string& name : names) ASSERT_EQ(must(store->read(name, 0, 9999)), bytes);
      ASSERT_TRUE(!put || store->size("new"));
      ASSERT_TRUE(put || store->size("old"));
      ASSERT_TRUE(!removed || !store->size("old"));
      ASSERT_EQ(disk.operations(), operations);

      must(store->put("next", bytes));
      ASSERT_EQ(disk.files().size(), names.size() + 1);  // nothing temporary is left
      if (removed) break;
    }
  }
}

TEST(FolderStore, GivesBackTheSpaceOfAPutThatDidNotFit) {
  SimulatedDisk disk;
  disk.set_capacity(10);
  const auto store = folder_store(disk, ".");
  must(store->put("a", "123456"));
  EXPECT_TRUE(fails_with(store->put("b", "123456"), Code::kNoSpace, "./b"));
  EXPECT_EQ(disk.used(), 6);
  must(store->remove("a"));
  must(store->put("b", "123456"));
}

}  // namespace
}  // namespace varve::blob
