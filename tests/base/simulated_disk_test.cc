#include "support/simulated_disk.h"

#include <gtest/gtest.h>

#include "support/expect.h"
#include "support/simulated_file.h"

// A gentle disk would let every crash test pass, so these check that it does its worst.
namespace varve::test {
namespace {

constexpr std::size_t kSector = SimulatedFile::kSectorBytes;

// Every outcome of `experiment`, which gets a disk and its durable file of three sectors of 'o'.
std::set<std::string> outcomes(
    const std::function<std::string(SimulatedDisk&, File&)>& experiment) {
  std::set<std::string> found;
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    SimulatedDisk disk(seed);
    must(replace_file(disk, ".", "file", std::string(3 * kSector, 'o')));
    found.insert(experiment(disk, *must(disk.open("./file", FileSystem::Mode::kWrite))));
  }
  return found;
}

// The first byte of each of the file's sectors.
std::string sectors(SimulatedDisk& disk) {
  const std::string bytes = must(read_file(disk, "./file"));
  std::string firsts;
  for (std::size_t at = 0; at < bytes.size(); at += kSector) firsts += bytes[at];
  return firsts;
}

SimulatedDisk& power_cycled(SimulatedDisk& disk) {
  disk.lose_power();
  disk.restart();
  return disk;
}

TEST(SimulatedDisk, KeepsAnySubsetOfUnsyncedSectors) {
  const auto found = outcomes([](SimulatedDisk& disk, File& file) {
    must(file.write(0, std::string(3 * kSector, 'n')));
    return sectors(power_cycled(disk));
  });
  EXPECT_EQ(found, (std::set<std::string>{"ooo", "oon", "ono", "onn", "noo", "non", "nno", "nnn"}));
}

TEST(SimulatedDisk, MayGrowAFileWithoutItsData) {
  const auto found = outcomes([](SimulatedDisk& disk, File& file) {
    must(file.write(3 * kSector, "n"));
    return sectors(power_cycled(disk));
  });
  EXPECT_EQ(found, (std::set<std::string>{"ooo", "ooon", std::string("ooo\0", 4)}));
}

TEST(SimulatedDisk, KeepsAnySubsetOfUnsyncedNames) {
  const auto found = outcomes([](SimulatedDisk& disk, File&) {
    must(disk.rename("./file", "./a"));
    must(disk.open("./b", FileSystem::Mode::kCreate));
    std::string names;
    for (const std::string& name : must(power_cycled(disk).list("."))) names += name + ";";
    return names;
  });
  EXPECT_EQ(found, (std::set<std::string>{"file;", "a;", "b;file;", "a;b;"}));
}

TEST(SimulatedDisk, MayDropThePagesOfAFailedSyncForGood) {
  const auto found = outcomes([](SimulatedDisk& disk, File& file) {
    must(file.write(0, "n"));
    disk.schedule(SimulatedDisk::Fault::kError, 0);
    EXPECT_FALSE(file.sync());
    must(file.sync());
    EXPECT_EQ(sectors(disk), "noo");
    return sectors(power_cycled(disk));
  });
  EXPECT_EQ(found, (std::set<std::string>{"ooo", "noo"}));
}

TEST(SimulatedDisk, LeavesAKilledProcessesWritesVisibleButUnsynced) {
  const auto found = outcomes([](SimulatedDisk& disk, File& file) {
    must(file.write(0, "n"));
    disk.kill();
    EXPECT_FALSE(disk.list("."));
    disk.restart();
    EXPECT_FALSE(file.sync());
    EXPECT_EQ(sectors(disk), "noo");
    return sectors(power_cycled(disk));
  });
  EXPECT_EQ(found, (std::set<std::string>{"ooo", "noo"}));
}

TEST(SimulatedDisk, StoresWhatFitsWhenFull) {
  SimulatedDisk disk;
  disk.set_capacity(4);
  const auto file = must(disk.open("./file", FileSystem::Mode::kCreate));
  EXPECT_TRUE(fails_with(file->write(0, "abcdef"), Code::kNoSpace, "./file"));
  must(file->write(0, "X"));
  EXPECT_EQ(must(file->read(0, 9)), "Xbcd");
}

}  // namespace
}  // namespace varve::test
