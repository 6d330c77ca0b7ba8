#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "edn/form.h"
#include "service/service.h"

namespace varve::service {

// Parses the sources of one operation, and later tells which of them an error is about. For that
// it numbers their lines as if they stood in one text, one after another.
class SourceReader {
 public:
  explicit SourceReader(const Limits& limits) : max_nesting_(limits.max_nesting) {}

  // Its own errors are already located.
  Result<edn::Form> read(const Source& source);

  // Turns a place that came from one of the forms into "file.edn, line 3, column 9".
  [[nodiscard]] Error locate(Error error) const;
  template <typename V>
  Result<V> located(Result<V> result) const {
    if (!result) result.error() = locate(std::move(result.error()));
    return result;
  }

 private:
  struct Text {
    std::string origin;
    std::uint32_t own_line = 0;     // its first line, as its author counts
    std::uint32_t shared_line = 0;  // and as its forms do
  };

  std::size_t max_nesting_;
  std::vector<Text> texts_;
  std::uint32_t next_line_ = 0;
};

}  // namespace varve::service
