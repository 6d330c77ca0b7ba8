#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace varve::cli {

// Writes what would steer a terminal (control characters, changes of direction, bytes that are not
// UTF-8) as escapes, except the characters in `kept`. Inside a string, JSON and EDN read them back.
std::string printable(std::string_view text, std::string_view kept = {});

// The columns that printable text takes on a terminal.
std::size_t display_width(std::string_view text);

// In double quotes, and cut to fit in a message.
std::string quote(std::string_view text);
// "1 row", "2 rows"
std::string counted(std::uint64_t count, std::string_view noun);
std::string lower_case(std::string_view text);

// The variable's value; empty if it is unset.
std::string environment(const char* variable);

// Gives an error this place, unless it has one.
template <typename V>
Result<V> placed(Result<V> result, std::string_view place) {
  if (!result && result.error().place.empty()) result.error().place = place;
  return result;
}

// Puts a file's name before an error's line and column.
template <typename V>
Result<V> in_file(Result<V> result, std::string_view file) {
  if (!result && !result.error().place.empty()) {
    result.error().place.insert(0, std::string(file) + ", ");
  }
  return placed(std::move(result), file);
}

}  // namespace varve::cli
