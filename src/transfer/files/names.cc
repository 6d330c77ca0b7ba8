#include "transfer/files/names.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <numeric>
#include <set>

namespace varve::transfer {
namespace {

using CodePoint = utf8proc_int32_t;

// In compatibility form, without apostrophes. Bytes that are not UTF-8 are left out.
std::vector<CodePoint> code_points(std::string_view text) {
  std::vector<CodePoint> codes;
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPAT | UTF8PROC_COMPOSE);
  for (utf8proc_ssize_t at = 0; at < std::ssize(text);) {
    CodePoint code = 0;
    at += std::max<utf8proc_ssize_t>(1, utf8proc_iterate(bytes + at, std::ssize(text) - at, &code));
    if (code < 0 || code == '\'' || code == U'’') continue;
    std::array<CodePoint, 32> parts{};
    const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), kOptions, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + std::max<utf8proc_ssize_t>(count, 0));
  }
  return codes;
}

bool is_mark(CodePoint code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME;
}

bool is_word_part(CodePoint code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_ND;
}

bool is_capital(CodePoint code) { return utf8proc_tolower(code) != code; }
bool is_small(CodePoint code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_LL; }

// Latin letters lose their accents. In other scripts a mark makes another letter, and stays.
std::vector<CodePoint> without_accents(const std::vector<CodePoint>& codes) {
  constexpr CodePoint kLatinEnd = 0x250;
  std::vector<CodePoint> kept;
  for (const CodePoint code : codes) {
    const bool joins = !kept.empty() && kept.back() >= kLatinEnd && is_word_part(kept.back());
    if (!is_mark(code) || joins) kept.push_back(code);
  }
  kept.resize(static_cast<std::size_t>(
      utf8proc_normalize_utf32(kept.data(), std::ssize(kept), UTF8PROC_COMPOSE)));
  return kept;
}

// At the L of "InvoiceLine" and the S of "HTTPServer", but not at the D of "IDs".
bool starts_word(const std::vector<CodePoint>& codes, std::size_t at) {
  if (at == 0 || !is_capital(codes[at])) return false;
  const auto small_at = [&](std::size_t i) { return i < codes.size() && is_small(codes[i]); };
  return small_at(at - 1) || (small_at(at + 1) && (codes[at + 1] != 's' || small_at(at + 2)));
}

void append_small(std::string& out, CodePoint code) {
  static constexpr std::array<std::pair<CodePoint, std::string_view>, 9> kSpelled{{{U'ß', "ss"},
                                                                                   {U'æ', "ae"},
                                                                                   {U'œ', "oe"},
                                                                                   {U'ø', "o"},
                                                                                   {U'đ', "d"},
                                                                                   {U'ð', "d"},
                                                                                   {U'þ', "th"},
                                                                                   {U'ł', "l"},
                                                                                   {U'ı', "i"}}};
  code = utf8proc_tolower(code);
  for (const auto& [letter, spelling] : kSpelled) {
    if (letter == code) return static_cast<void>(out.append(spelling));
  }
  std::array<utf8proc_uint8_t, 4> bytes{};
  out.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
}

// "_euro" for "Price €".
std::string spelled_signs(std::string_view heading) {
  static const std::map<CodePoint, std::string_view> kWords = {
      {'$', "dollar"}, {U'€', "euro"}, {U'£', "pound"}, {U'¥', "yen"}, {'%', "percent"},
      {'#', "number"}, {'+', "plus"},  {'<', "less"},   {'>', "more"}};
  std::string out;
  for (const CodePoint code : code_points(heading)) {
    if (const auto word = kWords.find(code); word != kWords.end()) {
      out += fmt::format("_{}", word->second);
    } else if (utf8proc_category(code) == UTF8PROC_CATEGORY_SC) {
      out += fmt::format("_u{:x}", code);
    }
  }
  return out;
}

}  // namespace

std::string snake_case(std::string_view name) {
  const std::vector<CodePoint> codes = without_accents(code_points(name));
  std::string out;
  bool gap = false;
  for (std::size_t at = 0; at < codes.size(); ++at) {
    if (!is_word_part(codes[at])) {
      gap = true;
      continue;
    }
    if (!out.empty() && (gap || starts_word(codes, at))) out += '_';
    gap = false;
    append_small(out, codes[at]);
  }
  return out;
}

std::vector<std::string> column_names(std::span<const std::string> headings) {
  std::vector<std::string> names;
  std::map<std::string, int> uses;
  for (const std::string& heading : headings) {
    const std::string stem = snake_case(heading);
    ++uses[names.emplace_back(stem.empty() ? fmt::format("column_{}", names.size() + 1) : stem)];
  }
  // By heading, not by place, so that a file with its columns in another order names them alike.
  std::vector<std::size_t> places(headings.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {},
                           [&](std::size_t i) { return std::string_view(headings[i]); });
  std::set<std::string> taken;
  std::map<std::string, int> last_suffix;
  for (const std::size_t i : places) {
    const std::string stem = names[i] + (uses[names[i]] > 1 ? spelled_signs(headings[i]) : "");
    names[i] = stem;
    int& suffix = last_suffix.try_emplace(stem, 1).first->second;
    while (!taken.insert(names[i]).second) names[i] = fmt::format("{}_{}", stem, ++suffix);
  }
  return names;
}

std::string table_name_of(std::string_view path) {
  if (path == "-") return "stdin";
  std::filesystem::path file = std::filesystem::path(path).filename();
  if (absl::AsciiStrToLower(file.extension().string()) == ".gz") file = file.stem();
  const std::string name = snake_case(file.stem().string());
  return name.empty() ? "data" : name;
}

}  // namespace varve::transfer
