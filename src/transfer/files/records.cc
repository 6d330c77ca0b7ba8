#include "transfer/files/records.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "edn/text.h"
#include "table/spreadsheet.h"

namespace varve::transfer::files {

bool equals_ignoring_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, absl::ascii_tolower);
}

bool is_null_word(std::string_view text) {
  static constexpr auto kWords =
      std::to_array<std::string_view>({"null", "na", "n/a", "#n/a", "<na>", "\\n", "nan", "nat",
                                       "none", "nil", "-", "–", "—", "?"});
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return equals_ignoring_case(text, word); });
}

bool says_total(std::string_view text) {
  static constexpr auto kLabels = std::to_array<std::string_view>(
      {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"});
  if (text.ends_with(':')) text.remove_suffix(1);
  return std::ranges::any_of(
      kLabels, [&](std::string_view label) { return equals_ignoring_case(text, label); });
}

bool is_disarmed(std::string_view text) {
  return text.starts_with('\'') && table::needs_apostrophe(text);
}

std::string shown(std::string_view text) {
  return edn::excerpt(edn::Form::string(std::string(text)));
}

}  // namespace varve::transfer::files
