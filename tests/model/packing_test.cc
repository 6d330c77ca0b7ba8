#include "model/packing.h"

#include <gtest/gtest.h>

#include "support/random_datoms.h"

namespace varve::test {
namespace {

TEST(Packing, IntegersOfAnyShapeComeBack) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::vector<std::uint64_t> integers(random() % 70);
    const std::uint64_t factor = round % 3 == 0 ? random() >> random() % 64 : 1;
    const std::uint64_t shift = random() % 64;
    std::uint64_t base = round % 2 == 0 ? random() : 0;
    for (std::uint64_t& n : integers) {
      n = base + (random() >> shift) * factor;
      if (round % 5 == 0) base = n;
    }
    std::string bytes;
    pack_integers(bytes, integers);
    ByteReader in(bytes);
    std::vector<std::uint64_t> unpacked(integers.size());
    unpack_integers(in, unpacked);
    ASSERT_TRUE(in.finished());
    ASSERT_EQ(unpacked, integers) << "round " << round;
  }
}

TEST(Packing, WholeDaysTakeTwoBytesEach) {
  std::mt19937_64 random(2);
  std::vector<std::uint64_t> instants(1000);
  for (std::uint64_t& instant : instants) instant = (9000 + random() % 3000) * 86'400'000;
  std::string bytes;
  pack_integers(bytes, instants);
  EXPECT_LT(bytes.size(), 2020U);
}

TEST(Packing, DatomsComeBack) {
  std::mt19937_64 random(3);
  for (const std::size_t size : {0, 1, 2, 17, 300, 20'000}) {
    const Datoms datoms = random_datoms(random, size, 7);
    std::string bytes;
    pack_datoms(bytes, datoms);
    ByteReader in(bytes);
    EXPECT_EQ(describe(unpack_datoms(in)), describe(datoms));
    EXPECT_TRUE(in.finished());
  }
}

TEST(Packing, CutBytesAreRejectedAndChangedOnesAreReadWithinBounds) {
  std::mt19937_64 random(4);
  std::string bytes;
  pack_datoms(bytes, random_datoms(random, 40, 7));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    ByteReader cut(std::string_view(bytes).substr(0, at));
    unpack_datoms(cut);
    EXPECT_FALSE(cut.ok()) << at;

    std::string changed = bytes;
    changed[at] = static_cast<char>(random());
    ByteReader in(changed);
    const Datoms datoms = unpack_datoms(in);
    EXPECT_EQ(describe(datoms).size(), in.ok() ? datoms.v.size() : 0);
  }
}

}  // namespace
}  // namespace varve::test
