#pragma once

#include <string>
#include <string_view>

#include "table/table.h"

// What a column's type becomes outside Varve, and how its cells are written there.
namespace varve::table {

// Every name is one of ours and never the user's text, so it is safe to write into SQL.
struct TypeNames {
  std::string_view postgres;
  std::string_view sqlite;
  std::string_view json;         // the JSON Schema type of what append_json writes; empty for any
  std::string_view json_format;  // likewise its format, if it has one
};

// A :varve/sqlType that is unknown, or does not suit the type, counts for nothing.
const TypeNames& type_names(const TableColumn& column);

// A date that is not at midnight is written as an instant, and a json or jsonb cell that is not
// JSON as a string.
// As text, nil is empty, and a tuple or a many-valued cell is a JSON array.
void append_text(std::string& out, const TableColumn& column, ValueView cell);
void append_json(std::string& out, const TableColumn& column, ValueView cell);

}  // namespace varve::table
