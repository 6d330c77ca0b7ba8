#include <fcntl.h>
#include <gtest/gtest.h>

#include <csignal>
#include <string>

#include "edn/syntax.h"
#include "net/process/connectors.h"
#include "sink/last_words.h"
#include "sink/tuple.h"
#include "support/expect.h"

namespace varve::sink {
namespace {

std::unique_ptr<Connection> shell(const std::string& script) {
  return test::must(
      net::start_connector({"/bin/sh", {"sh", "-c", script}, {"PATH=/usr/bin:/bin"}}));
}

// Sends all of `out`, and reads until the connector ends.
Error converse(Connection& connection, std::string_view out, std::string& in) {
  while (true) {
    const Result<std::size_t> sent = connection.exchange(out, in, 1000);
    if (!sent) return sent.error();
    out.remove_prefix(*sent);
  }
}

TEST(Tuples, PackAsFoundationDbDoes) {
  const auto packed = [](auto pack, auto value) {
    std::string out;
    pack(out, value);
    return edn::to_hex(out);
  };
  EXPECT_EQ(packed(pack_integer, 0), "14");
  EXPECT_EQ(packed(pack_integer, 256), "160100");
  EXPECT_EQ(packed(pack_integer, -1), "13fe");
  EXPECT_EQ(packed(pack_integer, -256), "12feff");
  EXPECT_EQ(packed(pack_integer, INT64_MIN), "0c7fffffffffffffff");
  EXPECT_EQ(packed(pack_double, 1.5), "21bff8000000000000");
  EXPECT_EQ(packed(pack_double, -1.5), "214007ffffffffffff");
  EXPECT_EQ(packed(pack_string, std::string_view("h\0i", 3)), "026800ff6900");
  EXPECT_EQ(packed(pack_json, "[1]"), "015b315d00");
}

TEST(LastWords, AreTheGravestLineOfAnyForm) {
  const auto heard = [](const std::string& log) {
    LastWords words;
    for (const char c : log) words.hear({&c, 1});
    return words.error("ended");
  };
  EXPECT_EQ(heard("first\nsecond").cause, "the connector ended: second");
  EXPECT_EQ(heard("panic: nil\n\ngoroutine 1\n").cause, "the connector ended: panic: nil");
  EXPECT_EQ(heard(R"({"level":"fatal","msg":"no","error":"why"})"
                  "\nbye\n")
                .cause,
            "the connector ended: no: why");
  EXPECT_EQ(heard(R"({"level":"error","msg":"no","fields":{"permanent":true}})").code,
            Code::kConflict);
  EXPECT_LT(heard(std::string(100'000, '[')).cause.size(), 3000);
}

TEST(Children, CannotDeadlockByWritingWhileWeWrite) {
  const auto connection = shell(
      "head -c 3000000 /dev/zero; yes | head -c 300000 >&2; head -c 5000000; echo done >&2; exit "
      "3");
  std::string in;
  const Error error = converse(*connection, std::string(5'000'000, 'x'), in);
  EXPECT_EQ(in.size(), 8'000'000);
  EXPECT_EQ(error.cause, "the connector exited with status 3: done");
}

TEST(Children, InheritNoDescriptorsAndMayStopReading) {
  const Descriptor leaky(fcntl(2, F_DUPFD, 50));
  std::string in;
  converse(*shell("exec <&-; ls /proc/$$/fd"), std::string(5'000'000, 'x'), in);
  EXPECT_TRUE(in.starts_with("1\n")) << in;
  EXPECT_FALSE(in.contains(std::to_string(leaky.number()))) << in;
}

TEST(Children, AreKilledIfTheyIgnoreTheEndOfTheirInput) {
  auto connection = shell("trap '' TERM; echo $$; exec sleep 600");
  std::string in;
  while (!in.ends_with('\n')) test::must(connection->exchange({}, in, 1000));
  connection.reset();
  EXPECT_NE(kill(std::stoi(in), 0), 0);
}

TEST(Children, AreNamedAndNeverGivenByPath) {
  const Outside outside = net::local_connectors("/nowhere");
  for (const char* name : {"../x", "/x", "..", ""}) {
    EXPECT_TRUE(test::fails_with(outside.program(name), Code::kInvalid, "never by a path"));
  }
  EXPECT_TRUE(test::fails_with(outside.program("x"), Code::kNotFound, "no connector x"));
  EXPECT_TRUE(
      test::fails_with(net::start_connector({"/nowhere/x"}), Code::kUnavailable, "No such file"));
}

}  // namespace
}  // namespace varve::sink
