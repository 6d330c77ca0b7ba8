#include "service/tables.h"

#include "service/follow.h"
#include "service/views.h"
#include "service/writes.h"
#include "table/rows.h"

namespace varve::service {

Result<std::vector<table::Table>> list_tables(const engine::Engine& engine, const View& view) {
  VARVE_ASSIGN(const Db db, open_view(engine, view));
  return table::tables_in(db);
}

Status read_rows(const engine::Engine& engine, const RowScan& scan,
                 const Service::Visitor<RowBatch>& visit, const Cancellation& stop) {
  VARVE_ASSIGN(const Db db, open_view(engine, scan.view));
  VARVE_ASSIGN(const table::TableView view, table::open_table(db, scan.table));
  const auto pass_on = [&](const RowBatch& rows) -> Status {
    VARVE_TRY(check_cancellation(stop));
    return visit(rows);
  };
  return table::read_rows(view, {scan.columns, scan.any_order}, pass_on, stop);
}

Result<Commit> write_rows(engine::Engine& engine, const std::string& database, RowBatch rows,
                          std::string author) {
  std::vector<engine::Write> writes;
  writes.push_back({.database = database, .rows = std::move(rows), .author = std::move(author)});
  return to_outcome(std::move(engine.transact(std::move(writes)).front()));
}

}  // namespace varve::service
