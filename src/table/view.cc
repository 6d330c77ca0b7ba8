#include "table/view.h"

#include "db/schema_history.h"

namespace varve::table {
namespace {

Result<std::shared_ptr<const Schema>> schema_in_view(const Db& db) {
  if (db.is_history() || db.view().first != 0) {
    return fail(Code::kInvalid, "a since or history view has no tables", {},
                "read the present, or as of a transaction");
  }
  if (db.view().last >= db.schema().last_change()) {
    const auto owner = std::make_shared<const Db>(db);
    return std::shared_ptr<const Schema>(owner, &owner->schema());
  }
  VARVE_ASSIGN(Schema schema, schema_as_of(db.indexes(), db.view().last));
  return std::make_shared<const Schema>(std::move(schema));
}

}  // namespace

Result<TableView> open_table(const Db& db, std::string_view name) {
  TableView view{.db = db};
  VARVE_ASSIGN(view.schema, schema_in_view(db));
  VARVE_ASSIGN(view.table, table_of(*view.schema, name));
  view.key = view.schema->key_of(name);
  for (const TableColumn& column : view.table.columns) {
    view.attributes.push_back(view.schema->attribute(column.attribute));
  }
  return view;
}

Result<std::vector<Table>> tables_in(const Db& db) {
  VARVE_ASSIGN(const auto schema, schema_in_view(db));
  return tables_of(*schema);
}

}  // namespace varve::table
