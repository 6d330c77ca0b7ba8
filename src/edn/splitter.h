#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

 private:
  enum class State : std::uint8_t {
    kBetween,
    kComment,
    kString,
    kEscape,
    kCharacter,
    kHash,
    kToken,
    kTag
  };

  bool step();
  bool step_between(char c);
  bool end_element();
  [[nodiscard]] bool in_form() const;
  void drop_scanned();
  Piece take_scanned();

  std::string buffer_;
  std::size_t begin_ = 0;  // of what is neither returned nor skipped
  std::size_t scanned_ = 0;
  Location location_ = {1, 1};  // of begin_
  State state_ = State::kBetween;
  std::string closers_;         // the brackets that are awaited, innermost last
  std::vector<bool> prefixes_;  // outside brackets: discards (true) and tags that await a form
  bool at_start_ = true;
};

}  // namespace varve::edn
