#include "edn/syntax.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

#include "edn/text.h"

namespace varve::edn {
namespace {

constexpr std::array<std::size_t, 4> kUuidDashes = {8, 13, 18, 23};
constexpr std::size_t kUuidDigits = 2 * kUuidBytes;

constexpr std::array<bool, 256> kNameBytes = [] {
  std::array<bool, 256> allowed{};
  for (std::size_t byte = '!'; byte < allowed.size(); ++byte) {
    const auto c = static_cast<char>(byte);
    allowed[byte] = !ends_token(c) && c != '@' && c != '^' && c != '`' && c != '~' && c != '\x7f';
  }
  return allowed;
}();

int hex_digit(char c) {
  if (is_digit(c)) return c - '0';
  const int lower = c | 0x20;
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

// Whether there were any.
bool skip_digits(std::string_view& text) {
  const std::size_t before = text.size();
  while (!text.empty() && is_digit(text.front())) text.remove_prefix(1);
  return text.size() < before;
}

bool skip(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

void append_escape(std::string& out, char c) {
  constexpr std::string_view kEscaped = "\"\\\n\r\t";
  if (const std::size_t at = kEscaped.find(c); at != std::string_view::npos) {
    out += '\\';
    out += "\"\\nrt"[at];
  } else {
    out += "\\u00";
    out += to_hex({&c, 1});
  }
}

}  // namespace

Location advance(Location start, std::string_view text) {
  for (const char c : text) {
    if (c == '\n') {
      start = {start.line + 1, 1};
    } else if ((c & 0xc0) != 0x80) {
      ++start.column;
    }
  }
  return start;
}

std::size_t valid_utf8_prefix(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  std::size_t at = 0;
  while (at < text.size()) {
    if (std::uint64_t word = 0; text.size() - at >= sizeof word) {
      std::memcpy(&word, bytes + at, sizeof word);
      if ((word & 0x8080'8080'8080'8080) == 0) {
        at += sizeof word;
        continue;
      }
    }
    utf8proc_int32_t code = 0;
    const auto rest = static_cast<utf8proc_ssize_t>(text.size() - at);
    const utf8proc_ssize_t size = bytes[at] < 0x80 ? 1 : utf8proc_iterate(bytes + at, rest, &code);
    if (size <= 0) break;
    at += static_cast<std::size_t>(size);
  }
  return at;
}

std::optional<char32_t> find_lookalike(std::string_view text) {
  constexpr utf8proc_int32_t kZeroWidthSpace = 0x200b;
  constexpr utf8proc_int32_t kZeroWidthNoBreakSpace = 0xfeff;
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (bytes[at] < 0xc0) continue;
    utf8proc_int32_t code = 0;
    utf8proc_iterate(bytes + at, static_cast<utf8proc_ssize_t>(text.size() - at), &code);
    const utf8proc_category_t category = utf8proc_category(code);
    if ((category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP) ||
        category == UTF8PROC_CATEGORY_PI || category == UTF8PROC_CATEGORY_PF ||
        code == kZeroWidthSpace || code == kZeroWidthNoBreakSpace) {
      return static_cast<char32_t>(code);
    }
  }
  return std::nullopt;
}

bool is_keyword_name(std::string_view name) {
  if (name.empty() || name.front() == ':') return false;
  if (name.size() > 1 && (name.front() == '/' || (name.back() == '/' && !name.ends_with("//")))) {
    return false;
  }
  const auto allowed = [](char c) { return kNameBytes[static_cast<std::uint8_t>(c)]; };
  return std::ranges::all_of(name, allowed) && !find_lookalike(name);
}

bool is_symbol_name(std::string_view name) {
  if (!is_keyword_name(name)) return false;
  const char first = name.front();
  if (is_digit(first) || first == '#' || first == '\'') return false;
  if ((first == '+' || first == '-' || first == '.') && name.size() > 1 && is_digit(name[1])) {
    return false;
  }
  return name != "nil" && name != "true" && name != "false";
}

bool is_tag_name(std::string_view name) {
  return is_keyword_name(name) && (name.front() | 0x20) >= 'a' && (name.front() | 0x20) <= 'z';
}

NumberShape number_shape(std::string_view text) {
  skip(text, '-');
  if (!skip(text, '0') && !skip_digits(text)) return NumberShape::kNone;
  if (text.empty()) return NumberShape::kWhole;
  if (skip(text, '.')) skip_digits(text);
  if (skip(text, 'e') || skip(text, 'E')) {
    if (!skip(text, '-')) skip(text, '+');
    if (!skip_digits(text)) return NumberShape::kNone;
  }
  return text.empty() ? NumberShape::kFractional : NumberShape::kNone;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex(2 * bytes.size(), '0');
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    hex[2 * i] = kDigits[static_cast<std::uint8_t>(bytes[i]) >> 4];
    hex[2 * i + 1] = kDigits[bytes[i] & 0xf];
  }
  return hex;
}

std::optional<std::string> from_hex(std::string_view hex) {
  if (hex.size() % 2 != 0) return std::nullopt;
  std::string bytes(hex.size() / 2, '\0');
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const int high = hex_digit(hex[2 * i]);
    const int low = hex_digit(hex[2 * i + 1]);
    if (high < 0 || low < 0) return std::nullopt;
    bytes[i] = static_cast<char>(high << 4 | low);
  }
  return bytes;
}

std::optional<std::string> parse_uuid(std::string_view text) {
  if (text.size() == kUuidDigits) return from_hex(text);
  if (text.size() != kUuidDigits + kUuidDashes.size()) return std::nullopt;
  if (!std::ranges::all_of(kUuidDashes, [&](std::size_t at) { return text[at] == '-'; })) {
    return std::nullopt;
  }
  std::string hex(text);
  std::erase(hex, '-');
  return hex.size() == kUuidDigits ? from_hex(hex) : std::nullopt;
}

std::string format_uuid(std::string_view bytes) {
  std::string text = to_hex(bytes);
  for (const std::size_t at : kUuidDashes) text.insert(at, 1, '-');
  return text;
}

void append_quoted(std::string& out, std::string_view text) {
  out += '"';
  std::size_t plain = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (static_cast<std::uint8_t>(c) >= ' ' && c != '"' && c != '\\' && c != '\x7f') continue;
    out.append(text.substr(plain, at - plain));
    append_escape(out, c);
    plain = at + 1;
  }
  out.append(text.substr(plain));
  out += '"';
}

void append_double(std::string& out, double d) {
  std::array<char, 32> buffer{};
  const double size = std::abs(d);
  const auto format = size == 0 || (size >= 1e-4 && size < 1e16) ? std::chars_format::fixed
                                                                 : std::chars_format::scientific;
  const std::string_view text(buffer.begin(),
                              std::to_chars(buffer.begin(), buffer.end(), d, format).ptr);
  out += text;
  if (text.find_first_of(".e") == std::string_view::npos) out += ".0";
}

std::string_view non_finite_name(double d) {
  if (std::isnan(d)) return "NaN";
  return d > 0 ? "Inf" : "-Inf";
}

std::unexpected<Error> too_deep(std::size_t max_nesting, std::string place) {
  return fail(Code::kLimit, fmt::format("forms are nested more than {} deep", max_nesting),
              std::move(place), "flatten them, or raise --max-nesting");
}

Status check_distinct(const Form& collection) {
  const Form* duplicate = find_duplicate(collection);
  if (duplicate == nullptr) return {};
  return fail(Code::kInvalid,
              fmt::format("{} {} twice",
                          collection.is(Kind::kMap) ? "a map has the key" : "a set has the item",
                          excerpt(*duplicate)),
              place_of(*duplicate));
}

}  // namespace varve::edn
