#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "transfer/files/records.h"

namespace varve::transfer::files {

// Splits one JSON object or array into cells, and checks all of it. Numbers keep their digits, and
// may be NaN or Infinity as Python writes them. What is nested is written again without spaces.
class JsonParser {
 public:
  explicit JsonParser(std::size_t max_nesting);
  JsonParser(JsonParser&&) noexcept;
  JsonParser& operator=(JsonParser&&) noexcept;
  ~JsonParser();

  // False unless `text` is a valid object or array. The views below last until the next call.
  bool parse(std::string_view text);
  // Likewise for a value of any kind, which becomes the only cell.
  bool parse_value(std::string_view text);

  [[nodiscard]] std::span<const Cell> cells() const;
  // Of an object, one for each cell.
  [[nodiscard]] std::span<const std::string_view> keys() const;
  // After a failure: what is wrong, and about where in the text.
  [[nodiscard]] std::string problem() const;
  [[nodiscard]] std::size_t problem_offset() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace varve::transfer::files
