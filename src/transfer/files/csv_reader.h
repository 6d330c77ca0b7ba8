#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "edn/syntax.h"
#include "transfer/files/records.h"
#include "transfer/files/text_stream.h"

namespace varve::transfer::files {

struct CsvDialect {
  char delimiter = ',';
  // False in a file that quotes whether or not it must, where "" is a missing value.
  bool quotes_matter = false;
};

struct CsvRecord {
  std::uint64_t line = 0;
  std::uint32_t first = 0;  // among the reader's field starts
  std::uint32_t fields = 0;
};

// One reading of delimited text, as RFC 4180 has it but for this: any line end will do, padding
// may surround quotes, and a quote within a field that does not start with one is just a character.
// It finds only where fields start; a field costs more only if it is asked for.
class CsvReader {
 public:
  // Lines before `first_line` are passed over, whatever they hold.
  CsvReader(TextFile& file, CsvDialect dialect, std::uint64_t first_line)
      : file_(file), stream_(file), dialect_(dialect), first_line_(first_line) {}

  // Some more records, or none at the end. They and their cells last until the next call.
  Result<std::span<const CsvRecord>> next();

  Cell cell(const CsvRecord& record, std::size_t field);
  // That field of each record.
  void cells(std::span<const CsvRecord> records, std::size_t field, std::span<Cell> out);
  // If so, it is neither blank nor labelled.
  [[nodiscard]] bool starts_with_digit(const CsvRecord& record) const {
    return edn::is_digit(text_[starts_[record.first]]);
  }
  // Absent if the record is blank.
  Cell first_filled(const CsvRecord& record);

 private:
  class Marks;
  enum class Quote : std::uint8_t { kClosed, kOpen, kStray };

  Status pass_over_lines();
  // Finds the whole records in the window. Fails only if the first is malformed.
  Status split();
  Quote pass_quoted(Marks& marks, std::uint64_t& line) const;
  [[nodiscard]] std::unexpected<Error> misquoted(Quote quote, std::uint64_t line,
                                                 std::size_t column) const;
  Cell unquoted(std::string_view text);

  TextFile& file_;
  TextStream stream_;
  CsvDialect dialect_;
  std::uint64_t first_line_;
  std::string_view text_;
  // For each record, where its fields start, and where one more would. The rest is spare.
  std::vector<std::uint32_t> starts_;
  std::vector<CsvRecord> records_;
  std::deque<std::string> unescaped_;
};

}  // namespace varve::transfer::files
