#include "edn/composite.h"

#include <gtest/gtest.h>

#include "edn/generator.h"
#include "support/expect.h"

namespace varve::edn {
namespace {

using test::fails_with;
using test::must;

std::string bytes(std::string hex) {
  std::erase(hex, ' ');
  return from_hex(hex).value_or("not hex");
}

TEST(Composite, MatchesCoriumsBytes) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"(["foo" "foo" :foo])", "a1 03 71 00 03 66 6f 6f 71 01 61 01"},
      {"[nil true -1 300]", "a1 04 00 10 01 20 01 20 d8 04"},
      {"1.5", "30 bf f8 00 00 00 00 00 00"},
      {"-0.5", "30 40 1f ff ff ff ff ff ff"},
      {"#inst 1700000000000", "a4 00 04 69 6e 73 74 20 80 a0 ab fe f9 62"},
      {R"({"a" 8796093023208})", "a2 01 71 00 01 61 20 d0 8f 80 80 80 80 04"},
      {"(x #{})", "a0 02 a5 00 01 78 a3 00"},
  };
  for (const auto& [text, hex] : cases) {
    EXPECT_EQ(encode(must(read(text))), bytes(hex)) << text;
    EXPECT_EQ(must(decode(bytes(hex))), must(read(text)));
  }
}

TEST(Composite, ATextDefinedTwiceTakesANewSlot) {
  EXPECT_EQ(print(must(decode(bytes("a1 04 71 00 01 61 71 00 01 61 71 00 01 62 71 03")))),
            R"(["a" "a" "b" "b"])");
}

TEST(Composite, NamesEachFault) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "it ends too early"},
      {"00 00", "byte 1: an encoded form is malformed: bytes follow its end"},
      {"90 01", "no form has the tag 0x90"},
      {"71 02", "text 2 was never defined"},
      {"71 00 01 ff", "not valid UTF-8"},
      {"71 00 ff ff ff ff 0f", "it ends too early"},
      {"a1 ff ff ff ff ff ff ff ff 7f", "it ends too early"},
      {"a2 80 80 80 80 80 80 80 80 80 01", "it ends too early"},
      {"20 ff ff ff ff ff ff ff ff ff ff 01", "malformed"},
      {"a2 02 00 00 00 00", "a map has the key nil twice"},
      {"a4 00 01 20 00", "a tag's name is not a symbol"},
  };
  for (const auto& [hex, fault] : cases) {
    EXPECT_TRUE(fails_with(decode(bytes(hex)), Code::kInvalid, fault)) << hex;
  }
}

TEST(Composite, BoundsNesting) {
  for (const std::string& level : {bytes("a1 01"), bytes("a3 01"), bytes("a4 00 01 74")}) {
    std::string deep;
    for (int i = 0; i < 100'000; ++i) deep += level;
    EXPECT_TRUE(fails_with(decode(deep + '\0'), Code::kLimit, "--max-nesting"));
  }
}

TEST(Composite, BoundsWhatRepeatsExpandToButNotForItsOwnEncoder) {
  const std::string text(50'000, 'x');
  std::string bomb = bytes("a1 e9 07 71 00");
  put_sized(bomb, text);
  for (int i = 0; i < 1000; ++i) bomb += bytes("71 01");
  EXPECT_TRUE(fails_with(decode(bomb), Code::kLimit, "repeated texts expand"));
  const Form same = Form::vector(std::vector(200, Form::string(text)));
  EXPECT_TRUE(must(decode(encode(same))) == same);
}

TEST(Composite, WhatIsEncodedDecodes) {
  Generator generator(5);
  std::vector<Form> forms(5000);
  for (Form& form : forms) {
    form = generator.form();
    ASSERT_EQ(must(decode(encode(form))), form);
  }
  const Form together = Form::vector(std::move(forms));
  EXPECT_TRUE(must(decode(encode(together))) == together);
}

TEST(Composite, EveryTruncationIsRefused) {
  Generator generator(6);
  for (int i = 0; i < 300; ++i) {
    const std::string whole = encode(generator.form(3));
    for (std::size_t size = 0; size < whole.size(); ++size) {
      ASSERT_FALSE(decode(whole.substr(0, size))) << to_hex(whole.substr(0, size));
    }
  }
}

TEST(Composite, DamagedBytesAreRefusedOrDecodeToAnEncodableForm) {
  Generator generator(7);
  for (int i = 0; i < 20'000; ++i) {
    const std::string damaged = generator.mutated(encode(generator.form(2)));
    if (const Result<Form> form = decode(damaged)) {
      ASSERT_EQ(must(decode(encode(*form))), *form) << to_hex(damaged);
    } else {
      ASSERT_EQ(form.error().code, Code::kInvalid) << to_hex(damaged);
    }
  }
}

}  // namespace
}  // namespace varve::edn
