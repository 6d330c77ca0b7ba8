#pragma once

#include <string>
#include <string_view>

#include "transfer/files/text_stream.h"

namespace varve::transfer::files {

// Moves through JSON of any size by finding where values end. It checks nothing within them.
class JsonCursor {
 public:
  static constexpr int kEnd = -1;

  explicit JsonCursor(TextFile& file) : file_(file), stream_(file) {}

  // The next character that is not space, or kEnd.
  Result<int> peek();
  // Passes `c` if it is next.
  Result<bool> skip(char c);
  // `what` says what should have come, for the error.
  Status expect(char c, std::string_view what);
  // The next value's text, which lasts until the next call.
  Result<std::string_view> take_value();
  // Holds none of it in memory.
  Status skip_value();

  [[nodiscard]] std::uint64_t line() const { return stream_.line(); }
  [[nodiscard]] std::unexpected<Error> unexpected(std::string_view what) const;

 private:
  [[nodiscard]] std::unexpected<Error> cut_short(std::uint64_t line) const;

  TextFile& file_;
  TextStream stream_;
};

}  // namespace varve::transfer::files
