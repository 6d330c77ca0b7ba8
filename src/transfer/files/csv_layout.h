#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "transfer/files/csv_reader.h"
#include "transfer/files/settings.h"

namespace varve::transfer::files {

// Where the table lies in a file of delimited text.
struct CsvLayout {
  CsvDialect dialect;
  std::vector<std::string> headings;  // empty strings if there is no header
  // Of every row. It exceeds the headings if rows end with a delimiter that the header lacks.
  std::size_t fields = 0;
  std::uint64_t header_line = 0;  // 0 if there is none
  std::uint64_t data_line = 0;    // no row starts before it
};

// Judges by the first rows, and adds what it found to the file's notes.
Result<CsvLayout> find_layout(TextFile& file, const Settings& settings);

}  // namespace varve::transfer::files
