#pragma once

#include <cstddef>
#include <string>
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
  std::string refers_to;  // a table's name; empty unless it is a foreign key
  OnDelete on_delete = OnDelete::kRestrict;
};

struct Table {
  std::string name;
  std::vector<TableColumn> columns;  // in order of installation, without composites
  std::vector<std::size_t> key;      // places in `columns`; several for a composite key
};

// Sorted by name.
Result<std::vector<Table>> tables_of(const Schema& schema);

}  // namespace varve::table
