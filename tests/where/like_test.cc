#include "where/like.h"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <vector>

namespace varve::where {
namespace {

TEST(Like, LongPiecesAgreeWithTryingEveryPlace) {
  constexpr std::array<std::string_view, 4> kCharacters = {"a", "é", "€", "_"};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  int found = 0;
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::size_t> text(random() % 120);
    std::vector<std::size_t> piece(17 + random() % 80);
    std::string spelled;
    std::string pattern = "%";
    for (std::size_t& c : text) spelled += kCharacters.at(c = random() % 3);
    for (std::size_t& c : piece)
      pattern += kCharacters.at(c = random() % 12 == 0 ? random() % 3 : 3);
    bool expected = false;
    for (std::size_t at = 0; at + piece.size() < text.size(); ++at) {
      bool same = true;
      for (std::size_t i = 0; i < piece.size(); ++i) {
        same = same && (piece[i] == 3 || piece[i] == text[at + i]);
      }
      expected = expected || same;
    }
    ASSERT_EQ(is_like(spelled, pattern + "%_"), expected) << spelled << " " << pattern;
    found += expected ? 1 : 0;
  }
  EXPECT_GT(found, 100);
}

TEST(Like, TheLongestPieceIsFoundAtTheEndOfALongText) {
  const std::string pattern = "%" + std::string(1021, '_') + "b%";
  const std::string text(1'000'000, 'a');
  EXPECT_EQ(is_like(text, pattern), false);
  EXPECT_EQ(is_like(text + "b", pattern), true);
}

TEST(Like, CasesAreThoseOfPostgres) {
  EXPECT_EQ(upper_case("straße é"), "STRAßE É");
  EXPECT_EQ(lower_case("STRAßE É"), "straße é");
}

}  // namespace
}  // namespace varve::where
