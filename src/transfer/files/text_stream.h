#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "transfer/files/input.h"

namespace varve::transfer::files {

// An input, and what its readings have learned of its encoding.
struct TextFile {
  std::unique_ptr<Input> input;
  std::string encoding;  // iconv's name for it; empty while there has been only ASCII
  std::size_t max_row_bytes = 0;
  std::vector<std::string> notes;

  // "people.csv, line 7"
  [[nodiscard]] std::string place(std::uint64_t line) const;
};

// One reading of a file as valid UTF-8 without a byte order mark, through a window that moves on.
class TextStream {
 public:
  explicit TextStream(TextFile& file) : file_(file), bytes_(*file.input) {}

  // What has been read and not consumed. Views of it last until the next fill().
  [[nodiscard]] std::string_view window() const { return std::string_view(text_).substr(start_); }
  // True once the window reaches the end of the file.
  [[nodiscard]] bool ended() const { return ended_; }
  // The line on which the window starts, from 1.
  [[nodiscard]] std::uint64_t line() const { return line_; }

  // Widens the window, at least doubling it, so that looking it over again stays linear. Fails if
  // it already holds more than a row may.
  Status fill();
  void consume(std::size_t bytes);
  // For a caller that has counted the line ends.
  void consume(std::size_t bytes, std::uint64_t lines) {
    start_ += bytes;
    line_ += lines;
    after_return_ = false;
  }

 private:
  struct CloseConverter {
    void operator()(void* converter) const;
  };

  Status read_more();
  Status recognize(std::string_view start);
  // These append to text_, and return how much they used: all but a character that is cut short.
  Result<std::size_t> decode(std::string_view bytes);
  Result<std::size_t> convert(std::string_view bytes);
  [[nodiscard]] std::unexpected<Error> undecodable(char byte) const;

  TextFile& file_;
  ByteStream bytes_;
  std::unique_ptr<void, CloseConverter> converter_;
  std::string undecoded_;
  std::string text_;
  std::size_t start_ = 0;
  std::uint64_t line_ = 1;
  bool after_return_ = false;  // a line feed next would end the same line
  bool begun_ = false;
  bool ended_ = false;
};

// LF, CRLF and CR each end a line.
std::uint64_t count_line_ends(std::string_view text);

}  // namespace varve::transfer::files
