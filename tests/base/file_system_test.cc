#include "base/file_system.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <limits>

#include "support/expect.h"
#include "support/simulated_disk.h"
#include "support/temp_folder.h"

namespace varve {
namespace {

using namespace std::string_literals;
using test::fails_with;
using test::must;
using Mode = FileSystem::Mode;
using Names = std::vector<std::string>;

// Simulations mean something only if the simulated disk behaves as the real one does.
class EitherDisk : public testing::TestWithParam<bool> {
 protected:
  EitherDisk() { must(fs_.make_folder(folder_.path())); }

  test::TempFolder folder_;
  test::SimulatedDisk simulated_;
  FileSystem& fs_ = GetParam() ? posix_file_system() : simulated_;
  const std::string path_ = folder_.path("file");
};

INSTANTIATE_TEST_SUITE_P(, EitherDisk, testing::Bool(),
                         [](const auto& run) { return run.param ? "Posix" : "Simulated"; });

TEST_P(EitherDisk, WritesReadsAndTruncates) {
  const auto file = must(fs_.open(path_, Mode::kCreate));
  must(file->write(0, "abcdef"));
  must(file->write(2, "X"));
  must(file->write(8, "z"));
  must(file->sync());
  EXPECT_EQ(must(read_file(fs_, path_)), "abXdef\0\0z"s);
  EXPECT_EQ(must(file->read(1, 3)), "bXd");
  must(file->truncate(2));
  EXPECT_EQ(must(file->size()), 2);
}

TEST_P(EitherDisk, ReadsShortAtTheEndWhateverIsAsked) {
  constexpr auto kHuge = std::numeric_limits<std::uint64_t>::max();
  must(replace_file(fs_, folder_.path(), "file", "abc"));
  const auto file = must(fs_.open(path_, Mode::kRead));
  EXPECT_EQ(must(file->read(1, 10)), "bc");
  EXPECT_EQ(must(file->read(1, kHuge)), "bc");
  EXPECT_EQ(must(file->read(10, 10)), "");
  EXPECT_EQ(must(file->read(kHuge, 10)), "");
}

TEST_P(EitherDisk, HonoursTheMode) {
  must(replace_file(fs_, folder_.path(), "file", "abc"));
  EXPECT_TRUE(fails_with(must(fs_.open(path_, Mode::kRead))->write(0, "x"), Code::kIo, path_));
  EXPECT_EQ(must(must(fs_.open(path_, Mode::kWrite))->size()), 3);
  EXPECT_EQ(must(must(fs_.open(path_, Mode::kCreate))->size()), 0);
}

TEST_P(EitherDisk, NamesWhatIsMissing) {
  EXPECT_TRUE(fails_with(fs_.open(path_, Mode::kRead), Code::kNotFound, path_));
  EXPECT_TRUE(fails_with(fs_.open(path_, Mode::kWrite), Code::kNotFound, path_));
  EXPECT_TRUE(fails_with(fs_.open(path_ + "/x", Mode::kCreate), Code::kNotFound, path_));
  EXPECT_TRUE(fails_with(fs_.rename(path_, path_ + "2"), Code::kNotFound, path_));
  EXPECT_TRUE(fails_with(fs_.remove(path_), Code::kNotFound, path_));
  EXPECT_TRUE(fails_with(fs_.list(path_), Code::kNotFound, path_));
  EXPECT_TRUE(fails_with(fs_.sync_folder(path_), Code::kNotFound, path_));
}

TEST_P(EitherDisk, ListsRenamesAndRemoves) {
  must(fs_.make_folder(folder_.path("b/deep/er")));
  must(fs_.make_folder(folder_.path("b")));
  must(replace_file(fs_, folder_.path(), "c", "from c"));
  must(replace_file(fs_, folder_.path(), "a", "from a"));
  EXPECT_EQ(must(fs_.list(folder_.path())), (Names{"a", "b", "c"}));
  must(fs_.rename(folder_.path("c"), folder_.path("a")));
  const auto file = must(fs_.open(folder_.path("a"), Mode::kRead));
  must(fs_.remove(folder_.path("a")));
  EXPECT_EQ(must(fs_.list(folder_.path())), Names{"b"});
  EXPECT_EQ(must(file->read(0, 10)), "from c");
}

TEST_P(EitherDisk, GivesALockToOneHolderAtATime) {
  auto lock = must(fs_.lock(path_));
  EXPECT_TRUE(fails_with(fs_.lock(path_), Code::kBusy, path_));
  lock.reset();
  EXPECT_TRUE(fs_.lock(path_));
}

TEST(PosixFileSystem, ReportsAWriteThatDidNotFit) {
  const test::TempFolder folder;
  const auto file = must(posix_file_system().open(folder.path("file"), Mode::kCreate));
  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small = {.rlim_cur = 4, .rlim_max = usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const Status status = file->write(0, "abcdef");
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(fails_with(status, Code::kNoSpace, folder.path("file")));
  EXPECT_EQ(must(file->read(0, 9)), "abcd");
}

TEST(PosixFileSystem, RefusesToMakeAFolderOfAFile) {
  const test::TempFolder folder;
  FileSystem& fs = posix_file_system();
  must(replace_file(fs, folder.path(), "file", ""));
  EXPECT_TRUE(fails_with(fs.make_folder(folder.path("file")), Code::kIo, folder.path("file")));
  EXPECT_TRUE(fails_with(fs.make_folder(folder.path("file/x")), Code::kIo, folder.path("file")));
}

TEST(ReplaceFile, LeavesTheOldOrTheNewContentsAtEveryFault) {
  using enum test::SimulatedDisk::Fault;
  const std::string before(2000, 'o');
  const std::string after(3000, 'n');
  for (std::uint64_t seed = 0; seed < 90; ++seed) {
    for (std::uint64_t n = 0;; ++n) {
      test::SimulatedDisk disk(seed);
      must(replace_file(disk, ".", "file", before));
      disk.schedule(std::array{kError, kKill, kPowerLoss}[seed % 3], n);
      const Status status = replace_file(disk, ".", "file", after);
      ASSERT_EQ(!status, disk.faulted());
      disk.lose_power();
      disk.restart();
      const std::string found = must(read_file(disk, "./file"));
      ASSERT_TRUE(found == after || (!status && found == before)) << seed << " " << n;
      if (status) break;
    }
  }
}

}  // namespace
}  // namespace varve
