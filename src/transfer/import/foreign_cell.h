#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/column.h"
#include "transfer/column_type.h"

namespace varve::transfer {

// A value as another database gives it.
struct ForeignCell {
  enum class Kind : std::uint8_t {
    kNull,
    kInteger,
    kReal,
    kText,
    kBlob,
    kLiteral,  // a value of the column's declared type, spelled as PostgreSQL does
  };

  Kind kind = Kind::kNull;
  std::int64_t integer = 0;
  double real = 0;
  std::string_view bytes;
};

struct CellReading {
  ColumnType type;
  int scale = 0;             // a decimal has at least so many places
  bool parses_text = false;  // whether text such as "007" may be read as a number
};

enum class Fit : std::uint8_t { kExact, kRounded, kNone };

// Appends the cell to `out`, unless it does not fit at all.
Fit read_cell(const ForeignCell& cell, const CellReading& reading, Column& out);
// For a message.
std::string show_cell(const ForeignCell& cell);

}  // namespace varve::transfer
