#include "base/bytes.h"

#include <gtest/gtest.h>

#include <limits>

#include "base/random.h"

namespace varve {
namespace {

TEST(Bytes, KeepTheirEncodings) {
  std::string out;
  put_varint(out, 300);
  put_signed(out, -2);
  put_sized(out, "hi");
  put_big_endian(out, std::uint16_t{0x0102});
  EXPECT_EQ(out, "\xac\x02\x03\x02hi\x01\x02");
}

TEST(Bytes, RoundTripAndRejectEveryTruncation) {
  Random random(1);
  std::vector<std::uint64_t> numbers = {0, std::numeric_limits<std::uint64_t>::max()};
  for (int shift = 0; shift < 64; ++shift) {
    const std::uint64_t power = std::uint64_t{1} << shift;
    numbers.insert(numbers.end(), {power - 1, power, -power, random.next() >> shift});
  }
  for (const std::uint64_t n : numbers) {
    const std::string text(n % 200, 'x');
    std::string out;
    put_varint(out, n);
    put_signed(out, static_cast<std::int64_t>(n));
    put_sized(out, text);
    put_big_endian(out, n);
    for (std::size_t size = 0; size <= out.size(); ++size) {
      ByteReader reader(std::string_view(out).substr(0, size));
      const bool same = reader.varint() == n &&
                        reader.signed_varint() == static_cast<std::int64_t>(n) &&
                        reader.sized() == text && reader.big_endian<std::uint64_t>() == n;
      ASSERT_TRUE(size == out.size() ? same && reader.finished() : !reader.ok())
          << n << " " << size;
    }
  }
}

TEST(ByteReader, RejectsAVarintOverSixtyFourBits) {
  for (const char* end : {"\x02", "\x81\x01"}) {
    const std::string bytes = std::string(9, '\xff') + end;
    ByteReader reader(bytes);
    EXPECT_EQ(reader.varint(), 0);
    EXPECT_FALSE(reader.ok());
  }
}

TEST(ByteReader, RejectsACountThatTheBytesCannotHold) {
  EXPECT_EQ(ByteReader("\x02xy").count(), 2);
  ByteReader reader("\x03xy");
  EXPECT_EQ(reader.count(), 0);
  EXPECT_FALSE(reader.ok());
}

}  // namespace
}  // namespace varve
