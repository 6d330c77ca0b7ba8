#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "edn/form.h"

// The spelling of EDN's smallest parts, which its readers and printers must agree on.
namespace varve::edn {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
inline constexpr std::size_t kUuidBytes = 16;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_space(char c) { return c == ' ' || c == ',' || (c >= '\t' && c <= '\r'); }
constexpr bool ends_comment(char c) { return c == '\n' || c == '\r'; }
constexpr bool is_closer(char c) { return c == ')' || c == ']' || c == '}'; }
// The bracket that closes `c`; zero if `c` opens nothing.
constexpr char closer_of(char c) {
  if (c == '(') return ')';
  if (c == '[') return ']';
  return c == '{' ? '}' : '\0';
}
constexpr bool ends_token(char c) {
  return is_space(c) || is_closer(c) || closer_of(c) != 0 || c == '"' || c == ';' || c == '\\';
}

// Where text that begins at `start` ends. Columns count code points.
Location advance(Location start, std::string_view text);

// The length of the longest prefix that is valid UTF-8.
std::size_t valid_utf8_prefix(std::string_view text);
inline bool is_utf8(std::string_view text) { return valid_utf8_prefix(text) == text.size(); }
// The longest start of `text` that is valid UTF-8 and has at most `most` bytes.
inline std::string_view utf8_start(std::string_view text,
                                   std::size_t most = std::string_view::npos) {
  return text.substr(0, valid_utf8_prefix(text.substr(0, most)));
}

// The first space or quotation mark outside ASCII, as word processors and web pages put in.
std::optional<char32_t> find_lookalike(std::string_view text);

// Whether the name reads back as it is, after a colon, alone, or after '#'.
bool is_keyword_name(std::string_view name);
bool is_symbol_name(std::string_view name);
bool is_tag_name(std::string_view name);

enum class NumberShape : std::uint8_t { kNone, kWhole, kFractional };
// Of a number written without a plus sign or a suffix.
NumberShape number_shape(std::string_view text);

// In lower case.
std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view hex);
// A uuid's 16 bytes, from 32 hex digits with or without the usual dashes.
std::optional<std::string> parse_uuid(std::string_view text);
// 16 bytes as hex digits with dashes.
std::string format_uuid(std::string_view bytes);

// In double quotes, with escapes that both EDN and JSON read.
void append_quoted(std::string& out, std::string_view text);
// The shortest text that reads back as this finite double and not as an integer.
void append_double(std::string& out, double d);
// "NaN", "Inf" or "-Inf".
std::string_view non_finite_name(double d);

std::unexpected<Error> too_deep(std::size_t max_nesting, std::string place);
// Refuses a map that repeats a key, and a set that repeats an item.
Status check_distinct(const Form& collection);

}  // namespace varve::edn
