#include "base/escape.h"

#include <gtest/gtest.h>

namespace varve {
namespace {

TEST(Escape, PercentsStandForBytesThatAreNotKept) {
  EXPECT_EQ(percent_encode("aZ9 /-é", "-"), "aZ9%20%2F-%C3%A9");
  EXPECT_EQ(percent_encode("a+b", "", '+'), "a+2Bb");
  EXPECT_EQ(percent_decode("a+%2f%C3%A9"), "a+/é");
  EXPECT_EQ(percent_decode("a+%2B", ' '), "a +");
  EXPECT_EQ(percent_decode("%zz%4%"), "%zz%4%");
}

TEST(Escape, AnSqlNameDoublesItsQuotes) { EXPECT_EQ(sql_name(R"(a"b)"), R"("a""b")"); }

}  // namespace
}  // namespace varve
