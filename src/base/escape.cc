#include "base/escape.h"

#include <fmt/core.h>

#include <charconv>

namespace varve {

std::string percent_encode(std::string_view text, std::string_view kept, char mark) {
  std::string out;
  for (const char c : text) {
    if ((c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') ||
        kept.contains(c)) {
      out += c;
    } else {
      out += fmt::format("{}{:02X}", mark, static_cast<unsigned char>(c));
    }
  }
  return out;
}

std::string percent_decode(std::string_view text, char plus) {
  std::string out;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view hex = text.substr(at + 1, 2);
    unsigned char byte = 0;
    if (text[at] == '%' && hex.size() == 2 &&
        std::from_chars(hex.begin(), hex.end(), byte, 16).ptr == hex.end()) {
      out += static_cast<char>(byte);
      at += hex.size();
    } else {
      out += text[at] == '+' ? plus : text[at];
    }
  }
  return out;
}

std::string sql_name(std::string_view name) {
  std::string out = "\"";
  for (const char c : name) out.append(c == '"' ? 2 : 1, c);
  return out + '"';
}

}  // namespace varve
