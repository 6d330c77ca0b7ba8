#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/schema.h"

// Entities as rows. A table is a namespace with an identity attribute.
namespace varve::table {

// It names everything by text, so that it means the same to a client.
struct TableColumn {
  std::string name;                  // the attribute's name, with `_` for `-`
  std::string attribute;             // "ns/name"
  ValueType type = ValueType::kNil;  // of its cells: for a foreign key, that of the key referred to
  std::string sql_type;              // may be empty
  bool many = false;
  bool required = false;
  bool unique = false;
  bool indexed = false;   // as a unique one is too
  std::string refers_to;  // a table's name; empty unless it is a foreign key
  OnDelete on_delete = OnDelete::kRestrict;
};

struct Table {
  std::string name;                  // its namespace
  std::vector<TableColumn> columns;  // in order of installation, without composites
  std::vector<std::size_t> key;      // places in `columns`; several for a composite key
  std::string key_attribute;         // "ns/name": the composite, if the key is one
  std::vector<std::vector<std::size_t>> uniques;  // the other unique composites of its columns
};

// Both refuse a table in which two attributes would give columns of one name.
Result<Table> table_of(const Schema& schema, std::string_view name);
// Sorted by name.
Result<std::vector<Table>> tables_of(const Schema& schema);

// The place of a column in `table.columns`.
Result<std::size_t> find_column(const Table& table, std::string_view name);

}  // namespace varve::table
