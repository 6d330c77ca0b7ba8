#include <fmt/format.h>

#include <algorithm>

#include "cli/client/client_command.h"
#include "cli/output/output.h"
#include "cli/text.h"
#include "transfer/export/exporter.h"

namespace varve::cli {
namespace {

using transfer::ExportFormat;

Result<ExportFormat> parse_export_format(std::string_view text) {
  const std::string name = lower_case(text);
  if (name == "csv") return ExportFormat::kCsv;
  if (name == "json") return ExportFormat::kJson;
  if (name == "jsonl") return ExportFormat::kJsonLines;
  return fail(Code::kInvalid, quote(text) + " is not a format to export in", {},
              "use csv, json or jsonl");
}

class ExportCommand final : public ClientCommand {
  Parameters own_parameters() override {
    return {
        database_argument(scan_.view.database),
        argument("TABLE", "The table's name", scan_.table),
        as_of_option(scan_.view.as_of),
        {"--format", "FORMAT", "csv (the default), json or jsonl",
         into(options_.format, parse_export_format)},
        flag("--raw", "Do not put ' before CSV cells that a spreadsheet would run", options_.raw)};
  }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(table::Table table, find_table(session));
    transfer::Exporter exporter(std::move(table), options_);
    VARVE_TRY(write_out(exporter.begin()));
    const auto write = [&](const RowBatch& rows) -> Status {
      VARVE_ASSIGN(const std::string_view text, exporter.add(rows));
      return write_out(text);
    };
    VARVE_TRY(session.service.read_rows(scan_, write, Cancellation()));
    VARVE_TRY(write_out(exporter.end()));
    return flush_out();
  }

  [[nodiscard]] Result<table::Table> find_table(const Session& session) const {
    VARVE_ASSIGN(std::vector<table::Table> tables, session.service.tables(scan_.view));
    const auto found = std::ranges::find(tables, scan_.table, &table::Table::name);
    if (found != tables.end()) return std::move(*found);
    return fail(Code::kNotFound,
                fmt::format("there {} no table {}", scan_.view.as_of ? "was then" : "is",
                            quote(scan_.table)),
                {}, fmt::format("see `varve table list {}`", scan_.view.database));
  }

  service::RowScan scan_;
  transfer::ExportOptions options_;
};

std::vector<edn::Form> nested_row(const table::Table& table) {
  return {text_or_nil(table.name), service::key_columns_form(table), service::columns_form(table)};
}

std::string column_rules(const table::Table& table, std::size_t place) {
  const table::TableColumn& column = table.columns[place];
  const bool in_key = std::ranges::count(table.key, place) != 0;
  std::vector<std::string> rules;
  if (in_key) rules.emplace_back("key");
  if (column.required) rules.emplace_back("required");
  if (column.unique && !(in_key && table.key.size() == 1)) rules.emplace_back("unique");
  if (!column.refers_to.empty()) rules.push_back("refers to " + column.refers_to);
  if (column.on_delete != OnDelete::kRestrict) {
    rules.push_back(fmt::format("on delete {}", on_delete_name(column.on_delete)));
  }
  return fmt::to_string(fmt::join(rules, ", "));
}

std::vector<edn::Form> flat_row(const table::Table& table, std::size_t place) {
  const table::TableColumn& column = table.columns[place];
  const std::string_view type = column.sql_type.empty() ? type_name(column.type) : column.sql_type;
  return {text_or_nil(table.name), text_or_nil(column.name),
          text_or_nil(fmt::format("{}{}", column.many ? "many " : "", type)),
          text_or_nil(column_rules(table, place))};
}

class TableList final : public ClientCommand {
  Parameters own_parameters() override {
    return {database_argument(view_.database), as_of_option(view_.as_of)};
  }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(const std::vector<table::Table> tables, session.service.tables(view_));
    if (nests(session.format)) {
      const auto printer = records_printer(session.format, {"name", "key", "columns"});
      for (const table::Table& table : tables) VARVE_TRY(printer->row(nested_row(table)));
      return printer->finish();
    }
    const auto printer = records_printer(session.format, {"table", "column", "type", "rules"});
    for (const table::Table& table : tables) {
      for (std::size_t place = 0; place < table.columns.size(); ++place) {
        VARVE_TRY(printer->row(flat_row(table, place)));
      }
    }
    return printer->finish();
  }

  service::View view_;
};

const Registration kExportCommand({"export",
                                   "Write a table's rows, now or in the past, in key order",
                                   "varve export lakes lake --as-of 1 > lake.csv",
                                   make<ExportCommand>});
const Registration kTableGroup({"table", "Look at a database as tables", "varve table list lakes"});
const Registration kTableList({"table list", "List the tables, with their columns and constraints",
                               "varve table list lakes", make<TableList>});

}  // namespace
}  // namespace varve::cli
