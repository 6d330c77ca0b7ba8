#include "where/like.h"

#include <bitset>
#include <vector>

#include "base/limits.h"
#include "base/utf8.h"

namespace varve::where {
namespace {

using utf8::after_character;
using utf8::continues_character;

constexpr std::size_t kLongestPattern = kKiB;
// Up to this, trying a piece at every place is the quicker way.
constexpr std::size_t kShortPiece = 16;
constexpr std::size_t kNowhere = std::string_view::npos;
// Stands for `_`. It is no byte of UTF-8.
constexpr char kAnyCharacter = '\xff';

// Removes and returns what comes before the next `%`, without its escapes.
std::string take_piece(std::string_view& pattern) {
  std::string piece;
  for (; !pattern.empty() && pattern[0] != '%'; pattern.remove_prefix(1)) {
    const bool escaped = pattern[0] == '\\' && pattern.size() > 1;
    if (escaped) pattern.remove_prefix(1);
    piece += pattern[0] == '_' && !escaped ? kAnyCharacter : pattern[0];
  }
  return piece;
}

// Where the piece ends, if it starts at `at`.
std::size_t piece_at(std::string_view text, std::size_t at, std::string_view piece) {
  for (const char c : piece) {
    if (at == text.size() || (c != kAnyCharacter && c != text[at])) return kNowhere;
    at = c == kAnyCharacter ? after_character(text, at) : at + 1;
  }
  return at;
}

// One pass over the text, with a bit for each start of the piece that ends at the present byte.
std::size_t long_piece_after(std::string_view text, std::size_t at, std::string_view piece) {
  using Places = std::bitset<kLongestPattern>;
  std::vector<Places> places_of(256);  // by byte
  for (std::size_t i = 0; i < piece.size(); ++i) {
    places_of[static_cast<unsigned char>(piece[i])].set(i);
  }
  const Places any = places_of[static_cast<unsigned char>(kAnyCharacter)];
  Places matched;
  while (at < text.size()) {
    const Places& same = places_of[static_cast<unsigned char>(text[at])];
    const Places next = (matched << 1).set(0);
    matched = continues_character(text[at]) ? (next & same) | (matched & any) : next & (same | any);
    ++at;
    const bool ends_character = at == text.size() || !continues_character(text[at]);
    if (ends_character && matched[piece.size() - 1]) return at;
  }
  return kNowhere;
}

// Where the piece first ends, if it starts at `at` or later.
std::size_t piece_after(std::string_view text, std::size_t at, std::string_view piece) {
  if (piece.empty()) return at;
  if (at == text.size()) return kNowhere;
  if (!piece.contains(kAnyCharacter)) {
    const std::size_t found = utf8::find(text, piece, at);
    return found == kNowhere ? kNowhere : found + piece.size();
  }
  if (piece.size() > kShortPiece) return long_piece_after(text, at, piece);
  for (; at < text.size(); at = after_character(text, at)) {
    if (const std::size_t end = piece_at(text, at, piece); end != kNowhere) return end;
  }
  return kNowhere;
}

bool ends_in_piece(std::string_view text, std::string_view piece) {
  std::size_t at = text.size();
  for (const char c : piece) {
    if (continues_character(c)) continue;
    if (at == 0) return false;
    for (--at; at > 0 && continues_character(text[at]);) --at;
  }
  return piece_at(text, at, piece) == text.size();
}

}  // namespace

std::optional<bool> is_like(std::string_view text, std::string_view pattern) {
  const std::size_t backslashes = pattern.size() - (pattern.find_last_not_of('\\') + 1);
  if (pattern.size() > kLongestPattern || backslashes % 2 != 0) return std::nullopt;
  std::size_t at = piece_at(text, 0, take_piece(pattern));
  if (pattern.empty()) return at == text.size();
  // The first place that suits a piece leaves the most for the rest, so none is tried again.
  while (at != kNowhere) {
    pattern.remove_prefix(1);
    const std::string piece = take_piece(pattern);
    if (pattern.empty()) return ends_in_piece(text.substr(at), piece);
    at = piece_after(text, at, piece);
  }
  return false;
}

std::string like_prefix(std::string_view pattern) {
  const std::string piece = take_piece(pattern);
  return piece.substr(0, piece.find(kAnyCharacter));
}

std::optional<std::string> with_backslashes(std::string_view pattern, std::string_view escape) {
  if (!escape.empty() && after_character(escape, 0) != escape.size()) return std::nullopt;
  std::string out;
  for (bool escaped = false; !pattern.empty();) {
    const std::string_view character = pattern.substr(0, after_character(pattern, 0));
    pattern.remove_prefix(character.size());
    const bool escapes = !escaped && character == escape;
    if (escapes || (!escaped && character == "\\")) out += '\\';
    if (!escapes) out += character;
    escaped = escapes;
  }
  return out;
}

std::string lower_case(std::string_view text) { return utf8::map_characters(text, utf8::to_lower); }

std::string upper_case(std::string_view text) {
  // PostgreSQL gives the sharp s no capital.
  return utf8::map_characters(text, [](char32_t c) { return c == 0xdf ? c : utf8::to_upper(c); });
}

}  // namespace varve::where
