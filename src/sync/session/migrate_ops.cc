#include "sync/session/migrate_ops.h"

#include "sync/device_sql.h"

namespace varve::sync {
namespace {

using Electric::Satellite::SatOpMigrate;

// Devices build their triggers from this, so it has unlisted columns too.
void describe_migrated_table(const stored::Layout::Table& table, SatOpMigrate::Table& out) {
  out.set_name(table.name());
  for (const stored::Layout::Column& column : table.columns()) {
    SatOpMigrate::Column& described = *out.add_columns();
    described.set_name(column.name());
    described.mutable_pg_type()->set_name(column.type());
    // Clients before 0.11 read it, to keep infinities in their log of writes.
    described.set_sqlite_type(storage_class_of(column.type()));
    if (column.parent().empty()) continue;
    SatOpMigrate::ForeignKey& key = *out.add_fks();
    key.add_fk_cols(column.name());
    key.set_pk_table(column.parent());
    key.add_pk_cols(column.parent_key());
  }
  for (const std::uint32_t place : table.key()) {
    out.add_pks(table.columns(static_cast<int>(place)).name());
  }
}

}  // namespace

std::vector<SatOpMigrate> migrate_ops(const stored::Migration& migration) {
  std::vector<SatOpMigrate> ops;
  for (const stored::Migration::Step& step : migration.steps()) {
    SatOpMigrate& op = ops.emplace_back();
    op.set_version(migration.version());
    for (const stored::Migration::Statement& statement : step.statements()) {
      SatOpMigrate::Stmt& out = *op.add_stmts();
      out.set_type(static_cast<SatOpMigrate::Type>(statement.kind()));  // the numbers are the same
      out.set_sql(statement.sql());
    }
    describe_migrated_table(step.table(), *op.mutable_table());
  }
  return ops;
}

}  // namespace varve::sync
