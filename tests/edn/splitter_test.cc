#include "edn/splitter.h"

#include <gtest/gtest.h>

#include "edn/generator.h"
#include "support/expect.h"

namespace varve::edn {
namespace {

using test::must;

// As a file is read: `chunk` bytes at a time, each piece by itself.
Result<std::vector<Form>> read_in_chunks(std::string_view text, std::size_t chunk) {
  Splitter splitter;
  std::vector<Splitter::Piece> pieces;
  for (std::size_t at = 0; at < text.size(); at += chunk) {
    splitter.feed(text.substr(at, chunk));
    while (auto piece = splitter.next()) pieces.push_back(*std::move(piece));
  }
  if (auto piece = splitter.finish()) pieces.push_back(*std::move(piece));
  std::vector<Form> forms;
  for (const Splitter::Piece& piece : pieces) {
    VARVE_ASSIGN(Form form, read(piece.text, {.start = piece.start}));
    forms.push_back(std::move(form));
  }
  return forms;
}

TEST(Splitter, GivesTheFormsAndPlacesThatReadingTheWholeGives) {
  const std::array<std::string_view, 7> blanks = {" ",       "\r\n",  ",",         " ; ] \" \n",
                                                  " ; [ \r", " #_1 ", " #_ #t [] "};
  Generator generator(8);
  for (int i = 0; i < 2000; ++i) {
    std::string text(i % 2 == 0 ? kByteOrderMark : "");
    for (std::size_t count = generator.below(4); count > 0; --count) {
      text += print(generator.form(2));
      text += blanks[generator.below(blanks.size())];
    }
    const std::vector<Form> whole = must(read_all(text));
    const std::vector<Form> split = must(read_in_chunks(text, 1 + generator.below(9)));
    ASSERT_EQ(split, whole) << text;
    for (std::size_t at = 0; at < whole.size(); ++at) {
      ASSERT_EQ(place_of(split[at]), place_of(whole[at])) << text;
    }
  }
}

TEST(Splitter, DamagedTextIsRefusedOrReadAsTheWholeIs) {
  Generator generator(9);
  for (int i = 0; i < 20'000; ++i) {
    const std::string text =
        generator.mutated(print(generator.form(2)) + " " + print(generator.form(1)));
    const auto whole = read_all(text);
    const auto split = read_in_chunks(text, 1 + generator.below(9));
    if (whole) {
      ASSERT_EQ(must(split), *whole) << text;
    } else if (!text.contains("#_") && !text.contains(';')) {  // what is skipped is not examined
      ASSERT_FALSE(split) << text;
    }
  }
}

TEST(Splitter, GivesAFormAsSoonAsItCloses) {
  Splitter splitter;
  splitter.feed("  [1 \"]\"");
  EXPECT_FALSE(splitter.next());
  EXPECT_EQ(splitter.pending_bytes(), 6U);
  splitter.feed("]");
  EXPECT_EQ(splitter.next().value_or(Splitter::Piece()).text, "[1 \"]\"]");
  EXPECT_EQ(splitter.pending_bytes(), 0U);
}

}  // namespace
}  // namespace varve::edn
