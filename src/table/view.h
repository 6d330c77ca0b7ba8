#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "db/db.h"
#include "table/table.h"

namespace varve::table {

// One table at one t, with the columns that it had then.
// Ownership: it keeps alive what it reads. Threads: share a const one freely.
struct TableView {
  Db db;
  std::shared_ptr<const Schema> schema;  // as of db's view, unlike db.schema()
  Table table;
  const Attribute* key = nullptr;
  std::vector<const Attribute*> attributes;  // of table.columns
};

// `db` may be as of any t. A since or history view has no rows, and is refused.
Result<TableView> open_table(const Db& db, std::string_view name);
Result<std::vector<Table>> tables_in(const Db& db);

}  // namespace varve::table
