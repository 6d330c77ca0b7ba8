#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Text as characters, which are code points. Invalid UTF-8 is safe to pass.
namespace varve::utf8 {

constexpr bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0) == 0x80;
}

// Where the character that begins at `at` ends.
constexpr std::size_t after_character(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && continues_character(text[at]);) ++at;
  return at;
}

std::int64_t count_characters(std::string_view text);
// Where character `place`, counted from 0, begins; the size if there are no more.
std::size_t offset_of(std::string_view text, std::int64_t place);

// As string_view::find, but in linear time on any input. `from` is at most the size.
std::size_t find(std::string_view text, std::string_view part, std::size_t from = 0);

// Unicode's mappings of one character to one.
char32_t to_lower(char32_t character);
char32_t to_upper(char32_t character);
// An invalid byte becomes U+FFFD.
std::string map_characters(std::string_view text, char32_t (*map)(char32_t));

}  // namespace varve::utf8
