#include "cli/output/import_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/output/output.h"
#include "cli/text.h"

namespace varve::cli {
namespace {

using edn::Form;

std::string imported_type(const table::TableColumn& column) {
  return transfer::column_type_name({column.type, column.sql_type, column.many});
}

std::vector<std::string> key_names(const table::Table& table) {
  std::vector<std::string> names;
  for (const std::size_t part : table.key) names.push_back(table.columns[part].name);
  return names;
}

Form imported_table_form(const transfer::TableReport& report) {
  std::vector<Form> columns;
  for (const table::TableColumn& column : report.table.columns) {
    columns.push_back(record_form({{"name", Form::string(column.name)},
                                   {"type", Form::string(imported_type(column))},
                                   {"required", Form::boolean(column.required)},
                                   {"unique", Form::boolean(column.unique)},
                                   {"refers_to", text_or_nil(column.refers_to)}}));
  }
  return record_form({{"table", Form::string(report.table.name)},
                      {"created", Form::boolean(report.created)},
                      {"key", texts_form(key_names(report.table))},
                      {"columns", Form::vector(std::move(columns))},
                      {"new_columns", texts_form(report.new_columns)},
                      {"rows", count_form(report.rows)},
                      {"added", count_form(report.added)},
                      {"deleted", count_form(report.deleted)},
                      {"datoms", count_form(report.datoms)},
                      {"notes", texts_form(report.notes)}});
}

void tell_new_columns(const transfer::TableReport& report) {
  std::vector<std::string> columns;
  for (const table::TableColumn& column : report.table.columns) {
    if (!report.created && std::ranges::count(report.new_columns, column.name) == 0) continue;
    columns.push_back(column.refers_to.empty() ? column.name + ' ' + imported_type(column)
                                               : column.name + " -> " + column.refers_to);
  }
  if (columns.empty()) return;
  const std::string what = report.created ? fmt::format("new table with key {}",
                                                        fmt::join(key_names(report.table), ", "))
                                          : counted(columns.size(), "new column");
  tell(fmt::format("{}: {}: {}", report.table.name, what, fmt::join(columns, ", ")));
}

}  // namespace

void tell_import_plan(const transfer::ImportReport& report, std::span<const std::string> notes) {
  for (const transfer::TableReport& table : report.tables) {
    tell_new_columns(table);
    for (const std::string& note : table.notes) tell(printable(table.table.name + ": " + note));
  }
  for (const std::string& note : notes) tell(printable(note));
}

Status print_import_report(Format format, const std::string& database, bool dry_run,
                           const transfer::ImportReport& report,
                           std::span<const std::string> notes) {
  if (nests(format)) {
    std::vector<Form> tables;
    std::ranges::transform(report.tables, std::back_inserter(tables), imported_table_form);
    return print_record(format, {{"database", Form::string(database)},
                                 {"dry_run", Form::boolean(dry_run)},
                                 {"transactions", count_form(report.transactions)},
                                 {"t", report.last_t ? count_form(*report.last_t) : Form()},
                                 {"tables", Form::vector(std::move(tables))},
                                 {"notes", texts_form(notes)}});
  }
  const auto printer = records_printer(format, {"table", "rows", "added", "deleted", "datoms"});
  for (const transfer::TableReport& table : report.tables) {
    VARVE_TRY(printer->row(std::array{Form::string(table.table.name), count_form(table.rows),
                                      count_form(table.added), count_form(table.deleted),
                                      dry_run ? Form() : count_form(table.datoms)}));
  }
  VARVE_TRY(printer->finish());
  if (report.last_t) {
    tell(fmt::format("committed {} to {}, up to t {}", counted(report.transactions, "transaction"),
                     database, *report.last_t));
  } else {
    tell(dry_run ? "dry run: every check passed, and nothing was committed" : "nothing changed");
  }
  return {};
}

}  // namespace varve::cli
