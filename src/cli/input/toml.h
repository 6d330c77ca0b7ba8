#pragma once

#include <string_view>
#include <vector>

#include "base/error.h"
#include "edn/form.h"

namespace varve::cli {

// A TOML document as forms that know their line and column. A table is a map with keywords for
// keys, in the order written, and an array is a vector. Dates and times are refused.
Result<edn::Form> read_toml(std::string_view text);

struct MapEntry {
  const edn::Form& key;
  const edn::Form& value;
};
std::vector<MapEntry> entries_of(const edn::Form& map);

}  // namespace varve::cli
