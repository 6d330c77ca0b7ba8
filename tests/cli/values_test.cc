#include "cli/values.h"

#include "base/limits.h"
#include "support/expect.h"

namespace varve::cli {
namespace {

using test::fails_with;
using test::must;

TEST(Values, Sizes) {
  EXPECT_EQ(must(parse_size("4096")), 4096);
  EXPECT_EQ(must(parse_size("1.5GiB")), 3 * kGiB / 2);
  EXPECT_EQ(must(parse_size("64m")), 64 * kMiB);
  EXPECT_EQ(must(parse_size(" 512 MB ")), 512'000'000);
  for (const char* text : {"", "GiB", "-1", "1,5GiB", "1.2.3", "1GiB2", "1e9", "99999999TiB"}) {
    EXPECT_TRUE(fails_with(parse_size(text), Code::kInvalid, "is not a size")) << text;
  }
}

TEST(Values, Durations) {
  EXPECT_EQ(must(parse_duration("0")), 0);
  EXPECT_EQ(must(parse_duration("500ms")), 500);
  EXPECT_EQ(must(parse_duration("1h 30m")), 5'400'000);
  EXPECT_EQ(must(parse_duration("1.5d")), 129'600'000);
  for (const char* text : {"", "60", "1h30", "-1s", "s", "3 weeks", "99999999999999d"}) {
    EXPECT_TRUE(fails_with(parse_duration(text), Code::kInvalid, "is not a duration")) << text;
  }
}

TEST(Values, BoundsAreInclusiveAndNamed) {
  const auto duration = duration_parser("100ms", "1h");
  EXPECT_EQ(must(duration("0.1s")), 100);
  EXPECT_EQ(must(duration("60m")), 3'600'000);
  for (const char* text : {"99ms", "1h1ms"}) {
    EXPECT_TRUE(fails_with(duration(text), Code::kInvalid, "from 100ms to 1h")) << text;
  }
  EXPECT_EQ(must(count_parser(9)("9")), 9);
  for (const char* text : {"0", "10"}) {
    EXPECT_TRUE(fails_with(count_parser(9)(text), Code::kInvalid, "from 1 to 9")) << text;
  }
}

TEST(Values, AWholeNumberIsATransactionAndNeverAYear) {
  const service::Moment year = must(parse_moment("2026"));
  EXPECT_FALSE(year.is_instant);
  EXPECT_EQ(year.value, 2026);
  EXPECT_EQ(must(parse_moment("4398046511111")).value, 7);
}

TEST(Values, Times) {
  for (const char* text : {"1970-01-02", "1970-01-02T01:00+01:00", "1970-01-02 00:00:00",
                           "\"1970-01-02\"", "#inst \"1970-01-02\""}) {
    const service::Moment moment = must(parse_moment(text));
    EXPECT_TRUE(moment.is_instant) << text;
    EXPECT_EQ(moment.value, 86'400'000) << text;
  }
  for (const char* text : {"", "-1", "01/02/2024", "2026-02-30", "yesterday"}) {
    EXPECT_TRUE(fails_with(parse_moment(text), Code::kInvalid, "2026-03-01")) << text;
  }
}

TEST(Values, Addresses) {
  EXPECT_EQ(must(parse_addresses("a:1, http://b:2/,[::1]:3,c,[::2]")),
            (std::vector<std::string>{"a:1", "b:2", "[::1]:3", "c:4334", "[::2]:4334"}));
  for (const char* text : {":1", "a:", "a:65536", "a:1,", "::1", "unix:/s", "https://a:1", "[a]"}) {
    EXPECT_TRUE(fails_with(parse_addresses(text), Code::kInvalid, "is not an address")) << text;
  }
}

TEST(Values, AnAddressWithNoPortGetsItsListenersUsualOne) {
  for (const char* text : {"a", "a ", "http://a/", "[::1]"}) {
    EXPECT_EQ(must(address_parser(5133)(text)).port, 5133) << text;
  }
  EXPECT_EQ(must(address_parser(5133)("http://a:1/")).port, 1);
}

TEST(Values, OnlyLoopbackIsLoopback) {
  for (const char* text : {"127.0.0.1:0", "127.9.9.9:0", "localhost:0", "[::1]:0"}) {
    EXPECT_TRUE(must(parse_address(text)).is_loopback()) << text;
  }
  for (const char* text :
       {"0.0.0.0:0", "[::]:0", "192.0.2.1:0", "127.0.0.1.example.org:0", "0:0"}) {
    EXPECT_FALSE(must(parse_address(text)).is_loopback()) << text;
  }
}

}  // namespace
}  // namespace varve::cli
