#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "transfer/column_type.h"
#include "transfer/source.h"

// CSV, TSV, JSON and JSON Lines files, plain or gzipped, as sources. See docs/files.md.
namespace varve::transfer {

// Each flag's value is kept as the user typed it, and is empty if the flag was not given.
// open_file checks them, and its messages name the flags.
struct FileOptions {
  std::string format;      // --input-format csv|tsv|json|jsonl
  std::string delimiter;   // --delimiter CHAR|tab
  std::string encoding;    // --encoding NAME: utf-8, utf-16le, windows-1252, or any of iconv's
  std::string header;      // --header LINE|none: the line that names the columns
  std::string date_order;  // --date-order dmy|mdy|ymd
  std::string decimal;     // --decimal point|comma
  std::string json_array;  // --json-array KEY: the member of a JSON object that holds the rows
  // --null TEXT, repeatable: means no value, in any column. Replaces the usual spellings.
  std::vector<std::string> nulls;
  // --skip-footer N: rows at the end that are not data, such as totals.
  std::string skip_footer;
  // --raw: keep the apostrophe of '=1+1, with which `varve export` disarms a formula.
  bool raw = false;

  // By column name, in lower snake case. Those that the file lacks are ignored.
  std::map<std::string, ColumnType> forced;    // --type COL=TYPE
  std::map<std::string, ColumnType> existing;  // of the table imported into; `forced` wins

  Limits limits;
  // Called about once a mebibyte, while opening and in each scan, with the bytes of the file as it
  // lies on disk (both 0 while a pipe is copied). May be empty. An error stops the reading and is
  // returned.
  std::function<Status(std::uint64_t done, std::uint64_t total)> progress;
};

// Reads all of the file to settle its layout and types, so a ragged row or a cell of the wrong type
// fails here, by line and column. "-" is standard input, which like any pipe is copied to a
// temporary file. A scan fails if the file has changed since.
Result<std::unique_ptr<Source>> open_file(const std::string& path, FileOptions options);

}  // namespace varve::transfer
