#include "base/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace varve::utf8 {

std::int64_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return !continues_character(byte); });
}

std::size_t offset_of(std::string_view text, std::int64_t place) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!continues_character(text[at]) && place-- == 0) return at;
  }
  return text.size();
}

std::size_t find(std::string_view text, std::string_view part, std::size_t from) {
  if (part.empty()) return from;
  if (from == text.size()) return std::string_view::npos;
  const void* found = ::memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

char32_t to_lower(char32_t character) {
  return utf8proc_tolower(static_cast<utf8proc_int32_t>(character));
}

char32_t to_upper(char32_t character) {
  return utf8proc_toupper(static_cast<utf8proc_int32_t>(character));
}

std::string map_characters(std::string_view text, char32_t (*map)(char32_t)) {
  std::string out;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &code);
    code = size > 0 ? static_cast<utf8proc_int32_t>(map(code)) : 0xfffd;
    std::array<utf8proc_uint8_t, 4> bytes{};
    out.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
    text.remove_prefix(size > 0 ? size : 1);
  }
  return out;
}

}  // namespace varve::utf8
