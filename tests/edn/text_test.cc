#include "edn/text.h"

#include <gtest/gtest.h>

#include "edn/generator.h"
#include "edn/instant.h"
#include "edn/json.h"
#include "support/expect.h"

namespace varve::edn {
namespace {

using test::fails_with;
using test::must;
using Cases = std::vector<std::pair<std::string, std::string>>;

std::string repeated(std::string_view text, std::size_t times) {
  std::string out;
  while (times-- > 0) out += text;
  return out;
}

TEST(Text, ReadsEachKindAsItself) {
  EXPECT_EQ(must(read(R"([nil true -7 2.5 "a\n\t\u00e9" :ns/k sym (1) #{2} {3 4} #eid 5])")),
            Form::vector({Form(), Form::boolean(true), Form::integer(-7), Form::real(2.5),
                          Form::string("a\n\té"), Form::keyword("ns/k"), Form::symbol("sym"),
                          Form::list({Form::integer(1)}), Form::set({Form::integer(2)}),
                          Form::map({Form::integer(3), Form::integer(4)}),
                          Form::tagged("eid", Form::integer(5))}));
}

TEST(Text, ReadsOtherSpellings) {
  const Cases cases = {
      {"\xef\xbb\xbf[1,2 ; note\r\n 3]", "[1 2 3]"},
      {"[1 ; note\r 2]", "[1 2]"},
      {"[#_ #_ 1 2 3 #_4]", "[3]"},
      {"[+1 -0 1e3 -0.0 1. 1E-7]", "[1 0 1000.0 -0.0 1.0 1e-07]"},
      {"[-9223372036854775808 9223372036854775808]", "[-9223372036854775808 9223372036854775808N]"},
      {"[1N 1.50M ##NaN ##-Inf]", "[1N 1.50M ##NaN ##-Inf]"},
      {R"([\a \newline \u0041 \é \]])", R"(["a" "\n" "A" "é" "]"])"},
      {R"("\ud83c\udf0a")", "\"🌊\""},
      {"#:lake{:name 1 :_/id 2 :sea/salt 3}", "{:lake/name 1 :id 2 :sea/salt 3}"},
      {R"(#inst "2026-03-01T10:30:00.1239+01:00")", R"(#inst "2026-03-01T09:30:00.123Z")"},
      {R"(#inst "2026")", R"(#inst "2026-01-01T00:00:00.000Z")"},
      {"#inst -1", R"(#inst "1969-12-31T23:59:59.999Z")"},
      {R"(#uuid "0123456789ABCDEF0123456789abcdef")",
       R"(#uuid "01234567-89ab-cdef-0123-456789abcdef")"},
      {"[< <= - / ... ?x $ % _ a/b]", "[< <= - / ... ?x $ % _ a/b]"},
  };
  for (const auto& [text, printed] : cases) EXPECT_EQ(print(must(read(text))), printed) << text;
}

TEST(Text, NamesTheCauseAndPlaceOfAFault) {
  const Cases cases = {
      {"", "line 1, column 1: expected a form"},
      {"1 2", "line 1, column 3: expected one form"},
      {"[1\n [2", "line 2, column 2: this [ is never closed"},
      {"[\"é\" )", "line 1, column 6: ) cannot close the [ at line 1, column 1"},
      {"1]", "] closes nothing"},
      {"\"abc", "this string is never closed"},
      {"\"abc\\", "this string is never closed"},
      {R"("C:\data")", "column 4: a string has an unknown escape"},
      {R"("\ud83c")", "half of a surrogate pair"},
      {R"("\u12")", "four hex digits"},
      {"{:a 1 :b}", "column 7: the map key :b has no value"},
      {"{:a 1 :a 2}", "column 7: a map has the key :a twice"},
      {"#{{1 2 3 4} {3 4 1 2}}", "a set has the item"},
      {"007", "\"007\" is not a number"},
      {"1/2", "\"1/2\" is not a number"},
      {"1.5N", "is not a number"},
      {"1e999", "out of a double's range"},
      {"::a", "is not a keyword"},
      {"'[a]", "EDN needs no quote"},
      {"#inst \"2026-02-30\"", "is not an instant"},
      {"#uuid \"12\"", "is not a uuid"},
      {"[#tag]", "no form follows"},
      {"#_", "no form follows"},
      {"#", "is not a tag"},
      {"\\", "is not a character"},
      {"[\"caf\xe9\"]", "column 6: the text is not valid UTF-8"},
      {std::string("\xff\xfe[\0]\0", 6), "not valid UTF-8"},
      {"[:a\u00a0:b]", "column 4: the character U+00A0"},
      {"[\u201cAlder\u201d]", "column 2: the character U+201C"},
  };
  for (const auto& [text, fault] : cases) {
    EXPECT_TRUE(fails_with(read(text), Code::kInvalid, fault)) << text;
  }
}

TEST(Text, BoundsEveryKindOfNesting) {
  for (const std::string_view opener : {"[", "(", "{", "#{", "#t ", "#_", "#:a{"}) {
    EXPECT_TRUE(fails_with(read(repeated(opener, 100'000)), Code::kLimit, "--max-nesting"))
        << opener;
  }
  EXPECT_TRUE(read(repeated("[", 256) + repeated("]", 256)));
  EXPECT_FALSE(read(repeated("[", 257) + repeated("]", 257)));
}

TEST(Text, WhatIsPrintedReadsBack) {
  Generator generator(1);
  for (int i = 0; i < 5000; ++i) {
    const Form form = generator.form();
    ASSERT_EQ(must(read(print(form))), form);
  }
}

TEST(Text, EveryTruncationOfACollectionIsRefused) {
  Generator generator(2);
  for (int i = 0; i < 200; ++i) {
    const std::string text = print(Form::vector({generator.form(3)}));
    for (std::size_t size = 0; size < text.size(); ++size) {
      ASSERT_FALSE(read(text.substr(0, size))) << text.substr(0, size);
    }
  }
}

TEST(Text, DamagedTextIsRefusedWithAPlaceOrReadsAsAPrintableForm) {
  Generator generator(3);
  for (int i = 0; i < 20'000; ++i) {
    const std::string text = generator.mutated(print(generator.form(2)));
    if (const Result<Form> form = read(text)) {
      ASSERT_EQ(must(read(print(*form))), *form) << text;
    } else {
      ASSERT_TRUE(form.error().place.starts_with("line ")) << text;
      const std::string message = form.error().message();
      ASSERT_EQ(valid_utf8_prefix(message), message.size()) << text;
    }
  }
}

TEST(Text, AnExcerptIsShortAndWholeCharacters) {
  const std::string text = excerpt(Form::string(repeated("湖", 1000)));
  EXPECT_EQ(text, "\"" + repeated("湖", 39) + "...");
}

TEST(Form, OrderIsTotalAndIgnoresTheOrderOfMapsAndSets) {
  EXPECT_EQ(must(read("{:a #{1 2} :b 3}")), must(read("{:b 3 :a #{2 1}}")));
  const auto sorted =
      must(read_all("nil false true -1 5 -2.5 ##NaN \"a\" :a a (1) [] [0] {} #{} #t 1"));
  EXPECT_EQ(std::ranges::adjacent_find(sorted, std::greater_equal()), sorted.end());
  Generator generator(4);
  std::vector<Form> forms(300);
  for (Form& form : forms) form = generator.form(2);
  std::ranges::sort(forms);
  for (std::size_t i = 0; i < forms.size(); ++i) {
    for (std::size_t j = i; j < forms.size(); ++j) {
      ASSERT_TRUE(forms[i] <= forms[j] && forms[j] >= forms[i]) << forms[i] << " " << forms[j];
    }
  }
}

TEST(Form, ALargeSetIsCheckedForRepeats) {
  std::string items;
  for (int i = 0; i < 1000; ++i) items += fmt::format("[{}] ", i);
  EXPECT_TRUE(read("#{" + items + "}"));
  EXPECT_TRUE(fails_with(read("#{" + items + "[617]}"), Code::kInvalid, "[617] twice"));
}

TEST(Instant, KnowsTheCalendar) {
  EXPECT_EQ(parse_instant("2023-11-14T22:13:20Z"), 1'700'000'000'000);
  EXPECT_EQ(parse_instant("2023-11-14 17:13:20-05:00"), 1'700'000'000'000);
  EXPECT_EQ(parse_instant("2024-02-29"), 1'709'164'800'000);
  for (const auto* text : {"", "26", "2023-02-29", "2023-13", "2023-00", "2023-01-01T24:00",
                           "2023-01-01T10:00:00.", "2023-01-01Zx", "01/02/2024"}) {
    EXPECT_EQ(parse_instant(text), std::nullopt) << text;
  }
}

TEST(Json, SpellsEachKind) {
  EXPECT_EQ(to_json(must(read(R"({:a/b [nil true 1 2.0 ##Inf "q\"\u0001" :k #{1.50M}]
                                  [1] #inst 0 "u" #uuid "000000000000000000000000000000ff"})"))),
            R"({"a/b":[null,true,1,2.0,"Inf","q\"\u0001",":k",["1.50"]],)"
            R"("[1]":"1970-01-01T00:00:00.000Z","u":"00000000-0000-0000-0000-0000000000ff"})");
}

}  // namespace
}  // namespace varve::edn
