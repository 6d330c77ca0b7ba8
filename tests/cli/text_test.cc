#include "cli/text.h"

#include "cli/output/cells.h"
#include "edn/text.h"
#include "support/expect.h"

namespace varve::cli {
namespace {

std::string field_of(std::string_view edn) { return csv_field(test::must(edn::read(edn))); }

TEST(Text, WhatSteersATerminalIsEscaped) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), "a\\u001b[2J\\n\\u007f");
  EXPECT_EQ(printable("\xc2\x9b \xe2\x80\xa8 \xff"), "\\u009b \\u2028 \\xff");
  EXPECT_EQ(printable("é湖\n\r", "\n"), "é湖\n\\r");
}

TEST(Text, WidthIsInColumns) { EXPECT_EQ(display_width("ae\u0301湖"), 4); }

TEST(Csv, FormulasStayText) {
  EXPECT_EQ(field_of(R"("=1+1")"), "'=1+1");
  EXPECT_EQ(field_of(R"("  @A1")"), "'  @A1");
  EXPECT_EQ(field_of(R"("-1")"), "'-1");
  EXPECT_EQ(field_of(R"("＋1")"), "'＋1");
  EXPECT_EQ(field_of(R"("\t1")"), "\"'\t1\"");
  EXPECT_EQ(field_of(R"("a;=1")"), "\"a;=1\"");
  EXPECT_EQ(field_of(R"(#other "=1")"), "'=1");
}

TEST(Csv, NumbersStayNumbers) {
  EXPECT_EQ(field_of("-1"), "-1");
  EXPECT_EQ(field_of("-0.5"), "-0.5");
  EXPECT_EQ(field_of("-1.50M"), "-1.50");
}

TEST(Csv, Quoting) {
  EXPECT_EQ(field_of(R"("a,\"b\"")"), R"("a,""b""")");
  EXPECT_EQ(field_of(R"("")"), R"("")");
  EXPECT_EQ(field_of("nil"), "");
}

}  // namespace
}  // namespace varve::cli
