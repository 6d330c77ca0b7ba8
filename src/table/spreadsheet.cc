#include "table/spreadsheet.h"

#include <algorithm>
#include <array>

namespace varve::table {

bool needs_apostrophe(std::string_view text) {
  // Some spreadsheets also take the full-width signs, or trim the cell first.
  constexpr std::array<std::string_view, 8> kSigns = {"=",      "+",      "-",      "@",
                                                      "\uff1d", "\uff0b", "\uff0d", "\uff20"};
  const auto skip = [&](std::string_view any_of) {
    text.remove_prefix(std::min(text.find_first_not_of(any_of), text.size()));
  };
  skip("'");
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  skip(" \t\r\n");
  return std::ranges::any_of(kSigns, [&](std::string_view sign) { return text.starts_with(sign); });
}

}  // namespace varve::table
