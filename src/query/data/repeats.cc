#include "query/data/repeats.h"

#include <algorithm>
#include <bit>

namespace varve::query {
namespace {

bool may_repeat_text(const Columns& rows) {
  constexpr std::size_t kFewRows = 16;
  return rows.rows >= kFewRows && std::ranges::all_of(rows.vectors, &Vector::uniform) &&
         !std::ranges::all_of(rows.vectors, &Vector::plain);
}

// Those of a single column never collide.
std::vector<std::uint64_t> word_prints(const Columns& rows) {
  std::vector<std::uint64_t> prints(rows.rows);
  for (const VectorPtr& column : rows.vectors) {
    const std::int64_t* word = column->words().data();
    for (std::uint64_t& print : prints) {
      print = (std::rotl(print, 32) ^ *word++) * 0x9e37'79b9'7f4a'7c15;
    }
  }
  return prints;
}

bool repeats_hold(const Repeats& repeats, std::span<const std::int64_t> words) {
  std::int64_t difference = 0;
  for (std::size_t row = 0; row < words.size(); ++row) {
    difference |= words[row] ^ words[repeats.firsts[repeats.places[row]]];
  }
  return difference == 0;
}

}  // namespace

std::optional<Repeats> find_repeats(const Columns& rows) {
  constexpr std::size_t kTrialRows = 256;
  if (!may_repeat_text(rows)) return std::nullopt;
  struct Seen {
    std::uint64_t print = 0;
    Row place = kNoRow;
  };
  const int bits = rows.rows < kTrialRows ? 6 : 10;
  std::vector<Seen> seen(std::size_t{1} << bits);
  const std::vector<std::uint64_t> prints = word_prints(rows);
  Repeats repeats{.places = std::vector<Row>(rows.rows)};
  for (Row row = 0; row < prints.size(); ++row) {
    Seen& slot = seen[prints[row] >> (64 - bits)];
    if (slot.print != prints[row] || slot.place == kNoRow) [[unlikely]] {
      if (row >= kTrialRows && repeats.firsts.size() > row - row / 4) return std::nullopt;
      slot = {prints[row], static_cast<Row>(repeats.firsts.size())};
      repeats.firsts.push_back(row);
    }
    repeats.places[row] = slot.place;
  }
  for (const VectorPtr& column : rows.vectors) {
    if (rows.vectors.size() > 1 && !repeats_hold(repeats, column->words())) return std::nullopt;
  }
  return repeats;
}

}  // namespace varve::query
