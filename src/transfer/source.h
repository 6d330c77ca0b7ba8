#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/column.h"
#include "model/schema.h"

// One table of outside data, with its types settled: a file, or a table of another database.
namespace varve::transfer {

struct SourceColumn {
  std::string name;                  // lower snake case, and distinct within the table
  ValueType type = ValueType::kNil;  // kNil if no cell has a value
  std::string sql_type;              // "date", "jsonb"; may be empty
  bool many = false;                 // its cells are tuples of `type`
  bool has_gaps = true;              // false if it is known that no cell is nil
  std::size_t longest = SIZE_MAX;    // no cell's text() has more bytes
  bool required = false;             // as another database declares
};

// A foreign key that another database declares.
struct SourceReference {
  std::vector<std::size_t> columns;  // in the order of the key referred to
  std::string table;
  OnDelete on_delete = OnDelete::kRestrict;
};

struct SourceTable {
  std::string name;
  std::vector<SourceColumn> columns;
  std::vector<std::size_t> key;  // places in `columns`; empty unless it is declared
  std::vector<std::vector<std::size_t>> uniques;
  std::vector<SourceReference> references;
  std::uint64_t rows = 0;
  std::vector<std::string> notes;  // for the user: what was inferred, or could not be carried over
};

struct SourceRows {
  std::vector<Column> columns;       // those asked for, in that order; nil for an empty cell
  std::vector<std::uint64_t> lines;  // where each row is, for place()
};

// It can be read any number of times, in bounded memory, and gives the same rows each time.
// Threads: one at a time.
class Source {
 public:
  // Gets at most a few thousand rows and about a mebibyte at a time, and may move from them.
  using Visitor = std::function<Status(SourceRows& rows)>;

  virtual ~Source() = default;
  [[nodiscard]] virtual const SourceTable& table() const = 0;
  // Converts only `columns`, which are places in table().columns.
  virtual Status scan(std::span<const std::size_t> columns, const Visitor& visit) = 0;
  // "people.csv, line 7, column 3 (age)". Only the row, if the table has no columns.
  [[nodiscard]] virtual std::string place(std::uint64_t line, std::size_t column) const = 0;
};

}  // namespace varve::transfer
