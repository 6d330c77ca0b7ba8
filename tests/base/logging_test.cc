#include "base/logging.h"

#include <gtest/gtest.h>

namespace varve {
namespace {

std::string as_text(std::string_view message, std::initializer_list<LogField> fields = {}) {
  return log_line(LogFormat::kText, 1500, Severity::kWarning, message, fields);
}

std::string as_json(std::string_view message, std::initializer_list<LogField> fields = {}) {
  return log_line(LogFormat::kJson, 1500, Severity::kInfo, message, fields);
}

TEST(Logging, FieldsFollowTheMessage) {
  EXPECT_EQ(as_text("slow query", {{"database", "shop"}, {"rows", 3}, {"query", "[:find ?é]"}}),
            "1970-01-01T00:00:01.500Z warning: slow query database=shop rows=3 "
            "query=\"[:find ?é]\"");
  EXPECT_EQ(
      as_json("hi", {{"database", "7"}, {"lag", -7}}),
      R"({"time":"1970-01-01T00:00:01.500Z","level":"info","message":"hi","database":"7","lag":-7})");
}

TEST(Logging, NoTextEndsALineOrAField) {
  const std::string text = "a\nb\r\x1b[2J\" c=\\\xff\xe2\x80\xa8\xc2\x85";
  const std::string quoted = R"("a\nb\u000d\u001b[2J\" c=\\\ufffd\u2028\u0085")";
  EXPECT_TRUE(as_text("m", {{"f", text}}).ends_with(" m f=" + quoted));
  EXPECT_TRUE(as_json(text, {{"f", text}}).ends_with(quoted + ",\"f\":" + quoted + "}"));
  EXPECT_TRUE(as_text("a\n\"b\"").ends_with(R"(warning: a\n"b")"));
  EXPECT_TRUE(as_text("m", {{"f", "a=b"}, {"g", ""}}).ends_with(R"( f="a=b" g="")"));
}

TEST(Logging, LongTextIsCutBetweenCharacters) {
  std::string text = "x";
  while (text.size() < 100'000) text += "é";
  const std::string line = as_json(text);
  EXPECT_LT(line.size(), 8300U);
  EXPECT_TRUE(line.ends_with("é...\"}"));
}

TEST(Logging, AContextLastsForItsScope) {
  {
    const LogContext outer("token", "ann");
    const LogContext empty("peer", "");
    {
      const LogContext inner("token", "bob");
      EXPECT_TRUE(as_text("m").ends_with(": m token=bob"));
    }
    EXPECT_TRUE(as_text("m").ends_with(": m token=ann"));
    EXPECT_TRUE(as_text("m", {{"token", "own"}}).ends_with(": m token=own"));
  }
  EXPECT_TRUE(as_text("m").ends_with(": m"));
}

}  // namespace
}  // namespace varve
