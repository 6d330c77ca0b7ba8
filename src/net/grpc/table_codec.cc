#include "net/grpc/table_codec.h"

#include "model/row_codec.h"
#include "net/grpc/varve_codec.h"

namespace varve::net {
namespace {

void column_to_wire(const table::TableColumn& column, v1::Table::Column& out) {
  out.set_name(column.name);
  out.set_attribute(column.attribute);
  out.set_type(std::string(type_name(column.type)));
  out.set_sql_type(column.sql_type);
  out.set_many(column.many);
  out.set_required(column.required);
  out.set_unique(column.unique);
  out.set_indexed(column.indexed);
  out.set_refers_to(column.refers_to);
  out.set_on_delete(std::string(on_delete_name(column.on_delete)));
}

Result<table::TableColumn> column_from_wire(const v1::Table::Column& column) {
  const std::optional<ValueType> type = type_named(column.type());
  const std::optional<OnDelete> on_delete = on_delete_named(column.on_delete());
  if (!type || !on_delete) return unexpected_answer();
  return table::TableColumn{.name = column.name(),
                            .attribute = column.attribute(),
                            .type = *type,
                            .sql_type = column.sql_type(),
                            .many = column.many(),
                            .required = column.required(),
                            .unique = column.unique(),
                            .indexed = column.indexed(),
                            .refers_to = column.refers_to(),
                            .on_delete = *on_delete};
}

void places_to_wire(std::span<const std::size_t> places, v1::Table::Places& out) {
  for (const std::size_t place : places) out.add_places(static_cast<std::uint32_t>(place));
}

Result<std::vector<std::size_t>> places_from_wire(const v1::Table::Places& in, std::size_t width) {
  std::vector<std::size_t> places;
  for (const std::uint32_t place : in.places()) {
    if (place >= width) return unexpected_answer();
    places.push_back(place);
  }
  if (places.empty()) return unexpected_answer();
  return places;
}

}  // namespace

void to_wire(const table::Table& table, v1::Table& out) {
  out.set_name(table.name);
  for (const table::TableColumn& column : table.columns) column_to_wire(column, *out.add_columns());
  places_to_wire(table.key, *out.mutable_key());
  out.set_key_attribute(table.key_attribute);
  for (const auto& unique : table.uniques) places_to_wire(unique, *out.add_uniques());
}

Result<table::Table> from_wire(const v1::Table& table) {
  table::Table out{.name = table.name(), .key_attribute = table.key_attribute()};
  for (const v1::Table::Column& column : table.columns()) {
    VARVE_ASSIGN(out.columns.emplace_back(), column_from_wire(column));
  }
  VARVE_ASSIGN(out.key, places_from_wire(table.key(), out.columns.size()));
  for (const v1::Table::Places& unique : table.uniques()) {
    VARVE_ASSIGN(out.uniques.emplace_back(), places_from_wire(unique, out.columns.size()));
  }
  return out;
}

void to_wire(const service::RowScan& scan, v1::ReadRowsRequest& out) {
  to_wire(scan.view, *out.mutable_view());
  out.set_table(scan.table);
  for (const std::string& column : scan.columns) out.add_columns(column);
  out.set_any_order(scan.any_order);
}

service::RowScan from_wire(const v1::ReadRowsRequest& request) {
  return {.view = from_wire(request.view()),
          .table = request.table(),
          .columns = {request.columns().begin(), request.columns().end()},
          .any_order = request.any_order()};
}

Result<RowBatch> from_wire(const v1::Rows& rows) { return decode_rows(rows.encoded()); }

}  // namespace varve::net
