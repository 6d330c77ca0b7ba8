#pragma once

#include <cstdint>
#include <optional>

#include "transfer/files/dates.h"
#include "transfer/files/file.h"

namespace varve::transfer::files {

enum class Format : std::uint8_t { kCsv, kTsv, kJson, kJsonLines };

// The flags of FileOptions that need parsing. Each is absent unless it was given.
struct Settings {
  std::optional<Format> format;
  std::optional<char> delimiter;
  std::optional<std::uint64_t> header_line;  // 0 if there is no header
  std::optional<std::uint64_t> footer_rows;
  std::optional<DateOrder> date_order;
  std::optional<char> decimal_mark;
};

Result<Settings> parse_settings(const FileOptions& options);

// What the file's name claims.
std::optional<Format> format_of_name(std::string_view path);

}  // namespace varve::transfer::files
