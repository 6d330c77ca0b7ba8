#include "transfer/files/settings.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <filesystem>

#include "base/parse_number.h"

namespace varve::transfer::files {
namespace {

template <typename V>
std::optional<V> choice(const std::string& word,
                        std::initializer_list<std::pair<std::string_view, V>> choices) {
  for (const auto& [name, value] : choices) {
    if (name == absl::AsciiStrToLower(word)) return value;
  }
  return std::nullopt;
}

std::optional<Format> format_named(const std::string& word) {
  return choice<Format>(word, {{"csv", Format::kCsv},
                               {"tsv", Format::kTsv},
                               {"json", Format::kJson},
                               {"jsonl", Format::kJsonLines},
                               {"ndjson", Format::kJsonLines}});
}

std::optional<char> delimiter_named(const std::string& word) {
  if (word.size() == 1 && absl::ascii_isascii(word[0]) && word.find_first_of("\"\r\n") != 0)
    return word[0];
  return choice<char>(word, {{"tab", '\t'},
                             {"\\t", '\t'},
                             {"comma", ','},
                             {"semicolon", ';'},
                             {"pipe", '|'},
                             {"space", ' '}});
}

std::optional<std::uint64_t> count_named(const std::string& word) {
  if (word == "none") return 0;
  return parse_number<std::uint64_t>(word);
}

std::optional<DateOrder> order_named(const std::string& word) {
  return choice<DateOrder>(
      word, {{"dmy", DateOrder::kDmy}, {"mdy", DateOrder::kMdy}, {"ymd", DateOrder::kYmd}});
}

std::optional<char> mark_named(const std::string& word) {
  return choice<char>(word, {{"point", '.'}, {".", '.'}, {"comma", ','}, {",", ','}});
}

template <typename V>
Status parse_flag(std::optional<V>& setting, std::optional<V> (*parse)(const std::string&),
                  const std::string& word, const char* flag, std::string_view expected) {
  if (word.empty() || (setting = parse(word))) return {};
  return fail(Code::kInvalid, fmt::format("\"{}\" is not understood", word), flag,
              fmt::format("give {}", expected));
}

}  // namespace

Result<Settings> parse_settings(const FileOptions& options) {
  Settings s;
  VARVE_TRY(parse_flag(s.format, format_named, options.format, "--input-format",
                       "csv, tsv, json or jsonl"));
  VARVE_TRY(parse_flag(s.delimiter, delimiter_named, options.delimiter, "--delimiter",
                       "one ASCII character, or tab"));
  VARVE_TRY(
      parse_flag(s.header_line, count_named, options.header, "--header", "a line number, or none"));
  VARVE_TRY(parse_flag(s.footer_rows, count_named, options.skip_footer, "--skip-footer",
                       "a number of rows"));
  VARVE_TRY(
      parse_flag(s.date_order, order_named, options.date_order, "--date-order", "dmy, mdy or ymd"));
  VARVE_TRY(parse_flag(s.decimal_mark, mark_named, options.decimal, "--decimal", "point or comma"));
  if (s.format == Format::kTsv && !s.delimiter) s.delimiter = '\t';
  return s;
}

std::optional<Format> format_of_name(std::string_view path) {
  std::filesystem::path file = absl::AsciiStrToLower(std::string(path));
  if (file.extension() == ".gz") file = file.stem();
  return format_named(file.extension().string().erase(0, 1));
}

}  // namespace varve::transfer::files
