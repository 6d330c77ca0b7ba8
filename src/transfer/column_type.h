#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "model/value.h"

namespace varve::transfer {

struct ColumnType {
  ValueType type = ValueType::kNil;
  std::string sql_type;  // "date", "jsonb"; may be empty
  bool many = false;

  bool operator==(const ColumnType&) const = default;
};

// The TYPE of `--type COL=TYPE`: "long", "text", "date", "json", "string[]", ...
Result<ColumnType> parse_column_type(std::string_view name);
// A name that parse_column_type reads.
std::string column_type_name(const ColumnType& type);

}  // namespace varve::transfer
