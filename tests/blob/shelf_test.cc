#include "blob/shelf.h"

#include <gtest/gtest.h>

#include "blob/writer.h"
#include "support/expect.h"
#include "support/manual_clock.h"
#include "support/memory_store.h"

namespace varve::test {
namespace {

using blob::Compression;
using blob::Names;

struct Text {
  std::string text;
  static std::optional<Text> decode(std::string_view bytes) { return Text{std::string(bytes)}; }
  [[nodiscard]] std::size_t memory() const { return text.size(); }
};

blob::Blobs write_one(blob::Shelf& shelf) {
  blob::Writer writer(shelf, "test");
  must(writer.add("contents", Compression::kNone));
  return must(writer.finish());
}

TEST(Block, EveryFlippedBitIsFound) {
  for (const auto compression : {Compression::kNone, Compression::kLz4, Compression::kZstd}) {
    const std::string contents = std::string(200, 'a') + "and some more";
    std::string bytes;
    blob::append_block(bytes, "name", contents, compression);
    ASSERT_EQ(must(blob::open_block(bytes, "name", 0)), contents);
    for (std::size_t bit = 0; bit < bytes.size() * 8; ++bit) {
      std::string flipped = bytes;
      flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ 1 << bit % 8);
      ASSERT_TRUE(fails_with(blob::open_block(flipped, "name", 0), Code::kDamaged, "")) << bit;
      ASSERT_TRUE(fails_with(blob::verify_blocks(flipped, "name"), Code::kDamaged, "")) << bit;
    }
  }
}

TEST(Block, OneFromAnotherPlaceIsDamage) {
  std::string bytes;
  blob::append_block(bytes, "name", "contents", Compression::kNone);
  EXPECT_TRUE(fails_with(blob::open_block(bytes, "other", 0), Code::kDamaged, ""));
  EXPECT_TRUE(fails_with(blob::open_block(bytes, "name", 64), Code::kDamaged, ""));
}

TEST(Shelf, TheCacheStaysWithinItsBudget) {
  const auto shelf = memory_shelf(256 * kKiB);
  blob::Writer writer(*shelf, "test");
  std::vector<blob::BlockRef> refs;
  refs.reserve(500);
  for (int i = 0; i < 500; ++i) {
    refs.push_back(must(writer.add(std::string(4000 + i, 'x'), Compression::kLz4)));
  }
  blob::Blobs blobs = must(writer.finish());
  for (std::size_t i = 0; i < refs.size(); ++i) {
    ASSERT_EQ(must(blobs[0]->load<Text>(refs[i]))->text.size(), 4000 + i);
    ASSERT_LE(shelf->cached_bytes(), 256 * kKiB);
  }
  EXPECT_GT(shelf->cached_bytes(), 128 * kKiB);
  blobs.clear();
  EXPECT_EQ(shelf->cached_bytes(), 0U);
}

TEST(Shelf, RetentionRunsFromTheLastHold) {
  ManualClock clock;
  const auto shelf = memory_shelf(kMiB, clock);
  blob::Blobs blobs = write_one(*shelf);
  const Names names = blob::names_of(blobs);
  clock.advance(5000);
  EXPECT_EQ(must(shelf->expired(0)), Names());
  blobs.clear();
  clock.advance(999);
  EXPECT_EQ(must(shelf->expired(1000)), Names());
  clock.advance(1);
  EXPECT_EQ(must(shelf->expired(1000)), names);
}

TEST(Shelf, AMissingBlobIsDamageWithItsName) {
  const auto shelf = memory_shelf();
  const blob::Blobs blobs = write_one(*shelf);
  must(shelf->remove(blobs[0]->name()));
  EXPECT_TRUE(fails_with(blobs[0]->read_whole(), Code::kDamaged, blobs[0]->name()));
}

TEST(Writer, AnAbandonedOneLeavesNothing) {
  const auto shelf = memory_shelf();
  {
    blob::Writer writer(*shelf, "test");
    for (int i = 0; i < 3; ++i) must(writer.add(std::string(9 * kMiB, 'x'), Compression::kNone));
    EXPECT_EQ(must(shelf->store().list()).size(), 1U);
  }
  EXPECT_EQ(must(shelf->store().list()), Names());
}

}  // namespace
}  // namespace varve::test
