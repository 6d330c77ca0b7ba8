#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "edn/form.h"

namespace varve::edn {

// Cuts text that arrives in pieces (a file, a pipe, a console) into top-level forms without
// parsing them, in linear time. Malformed text comes out as a piece that read() refuses.
class Splitter {
 public:
  struct Piece {
    std::string text;
    Location start;
  };

  void feed(std::string_view text);
  // The next whole form, skipping space, comments, discarded forms and a leading byte order mark.
  std::optional<Piece> next();
  // At the end of the input, once next() gives nothing: what remains, unless that is blank.
  std::optional<Piece> finish();
  // The size of the form that has begun but not ended; zero if there is none.
  [[nodiscard]] std::size_t pending_bytes() const;
};

}  // namespace varve::edn
