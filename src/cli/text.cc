#include "cli/text.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>

#include "edn/text.h"

namespace varve::cli {
namespace {

struct Character {
  std::int32_t code = 0;  // negative for a byte that is not UTF-8
  std::string_view bytes;
};

Character take_character(std::string_view& text) {
  std::int32_t code = -1;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &code);
  const Character character{code, text.substr(0, size > 0 ? static_cast<std::size_t>(size) : 1)};
  text.remove_prefix(character.bytes.size());
  return character;
}

bool steers_terminal(std::int32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string escape_of(Character character) {
  if (character.code == '\n') return "\\n";
  if (character.code == '\r') return "\\r";
  if (character.code == '\t') return "\\t";
  if (character.code >= 0) return fmt::format("\\u{:04x}", character.code);
  return fmt::format("\\x{:02x}", static_cast<std::uint8_t>(character.bytes.front()));
}

bool is_plain(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

}  // namespace

std::string printable(std::string_view text, std::string_view kept) {
  if (is_plain(text)) return std::string(text);
  std::string out;
  while (!text.empty()) {
    const Character character = take_character(text);
    if (steers_terminal(character.code) && !kept.contains(character.bytes)) {
      out += escape_of(character);
    } else {
      out += character.bytes;
    }
  }
  return out;
}

std::size_t display_width(std::string_view text) {
  if (is_plain(text)) return text.size();
  std::size_t width = 0;
  while (!text.empty()) {
    width += static_cast<std::size_t>(utf8proc_charwidth(take_character(text).code));
  }
  return width;
}

std::string quote(std::string_view text) {
  return edn::excerpt(edn::Form::string(std::string(text)));
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string lower_case(std::string_view text) { return absl::AsciiStrToLower(std::string(text)); }

std::string environment(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value == nullptr ? "" : value;
}

}  // namespace varve::cli
