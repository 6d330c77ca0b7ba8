#include "transfer/sqlite/sqlite.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/escape.h"
#include "base/file_system.h"
#include "transfer/sqlite/database.h"

namespace varve::transfer {
namespace sqlite {
namespace {

// In the order that they were created.
constexpr const char* kTables = R"(
  SELECT l.name, l.type, l.wr, s.sql LIKE '%CHECK(%' OR s.sql LIKE '%CHECK (%'
  FROM pragma_table_list l JOIN sqlite_schema s ON s.name = l.name AND s.type IN ('table', 'view')
  WHERE l.schema = 'main' AND l.type <> 'shadow' AND l.name NOT LIKE 'sqlite\_%' ESCAPE '\'
  ORDER BY s.rowid)";
constexpr const char* kColumns = R"(
  SELECT name, upper(type), "notnull", dflt_value IS NOT NULL, hidden > 1
  FROM pragma_table_xinfo(?1) ORDER BY cid)";
constexpr const char* kKey = "SELECT name FROM pragma_table_xinfo(?1) WHERE pk > 0 ORDER BY pk";
constexpr const char* kIndexes = R"(
  SELECT name, "unique", partial, origin = 'pk' FROM pragma_index_list(?1) ORDER BY seq DESC)";
constexpr const char* kIndexColumns = R"(
  SELECT name, cid < 0, upper(coll) FROM pragma_index_xinfo(?1) WHERE key ORDER BY seqno)";
// A reference may spell names in another case than their definitions do.
constexpr const char* kReferences = R"(
  SELECT f.id, coalesce(t.name, f."table"), f."from", coalesce(c.name, f."to"), f.on_delete
  FROM pragma_foreign_key_list(?1) f
  LEFT JOIN sqlite_schema t ON t.type = 'table' AND t.name = f."table" COLLATE NOCASE
  LEFT JOIN pragma_table_xinfo(f."table") c ON c.name = f."to" COLLATE NOCASE
  ORDER BY f.id DESC, f.seq)";
constexpr const char* kTriggers =
    "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE";

// The 2 of "NUMERIC(10, 2)".
int declared_scale(std::string_view type) {
  constexpr int kMostPlaces = 38;
  const std::size_t comma = type.find(',');
  const std::size_t digit = type.find_first_of("0123456789", comma);
  int scale = 0;
  if (digit != std::string_view::npos) std::from_chars(type.begin() + digit, type.end(), scale);
  return std::min(scale, kMostPlaces);
}

// A declared type is only a hint, and any cell may hold any value, so every list ends in types
// that hold them all.
std::vector<ColumnType> likely_types(std::string_view declared) {
  using enum ValueType;
  const auto says = [&](auto... words) { return (declared.contains(words) || ...); };
  const auto first = [](std::vector<ColumnType> types) {
    for (const ValueType type : {kLong, kDouble, kBigdec, kString, kBytes}) types.push_back({type});
    return types;
  };
  if (says("BOOL")) return first({{kBoolean}});
  if (says("DATETIME", "TIMESTAMP")) return first({{kInstant}});
  if (says("DATE")) return first({{kInstant, "date"}, {kInstant}});
  if (says("UUID", "GUID")) return first({{kUuid}});
  if (says("INT")) return first({});
  if (says("CHAR", "CLOB", "TEXT", "JSON")) return {{kString}, {kBytes}};
  if (says("BLOB")) return {{kBytes}};
  if (says("REAL", "FLOA", "DOUB")) return {{kDouble}, {kString}, {kBytes}};
  if (says("NUMERIC", "DEC", "MONEY")) return {{kBigdec}, {kDouble}, {kString}, {kBytes}};
  return {};
}

Status read_columns(const Database& database, ForeignTable& table) {
  VARVE_ASSIGN(const auto columns, database.rows(kColumns, table.name));
  for (const auto& row : columns) {
    ForeignColumn column{row[0], likely_types(row[1]), declared_scale(row[1]), row[2] == "1"};
    column.typeless = column.types.empty();
    if (column.typeless) column.types = likely_types("INT");
    if (row[3] == "1") table.leave_out("the default of " + column.name);
    if (row[4] == "1") table.leave_out("the formula of " + column.name + "; its values are");
    table.columns.push_back(std::move(column));
  }
  VARVE_ASSIGN(const auto key, database.rows(kKey, table.name));
  for (const auto& row : key) table.key.push_back(row[0]);
  return {};
}

Status read_indexes(const Database& database, ForeignTable& table) {
  VARVE_ASSIGN(const auto indexes, database.rows(kIndexes, table.name));
  for (const auto& index : indexes) {
    VARVE_ASSIGN(const auto parts, database.rows(kIndexColumns, index[0]));
    std::vector<std::string> columns;
    bool plain = index[2] == "0";
    for (const auto& part : parts) {
      if (std::ranges::count(columns, part[0]) == 0) columns.push_back(part[0]);
      plain = plain && part[1] == "0";
      if (index[1] == "1" && part[2] != "BINARY") {
        table.leave_out(fmt::format("COLLATE {} of the unique {}", part[2], part[0]));
      }
    }
    // Every reference is indexed anyway.
    const bool of_reference =
        std::ranges::count(table.references, columns, &ForeignReference::columns) != 0;
    if (index[1] == "0") {
      if (!of_reference) table.leave_out("the index " + index[0]);
    } else if (!plain) {
      table.leave_out("the unique index " + index[0] + "; it has a condition or an expression");
    } else if (index[3] == "0") {
      table.uniques.push_back(std::move(columns));
    }
  }
  return {};
}

Status read_references(const Database& database, ForeignTable& table) {
  VARVE_ASSIGN(const auto parts, database.rows(kReferences, table.name));
  std::string_view id;
  for (const auto& part : parts) {
    if (std::exchange(id, part[0]) != part[0]) {
      table.references.push_back({.table = part[1], .on_delete = part[4]});
    }
    table.references.back().columns.push_back(part[2]);
    if (!part[3].empty()) table.references.back().targets.push_back(part[3]);
  }
  return {};
}

// Left to itself, SQLite reads whichever index covers the columns, in that index's order.
void add_reader(const std::shared_ptr<const Database>& database, ForeignTable& table,
                bool has_rowid) {
  std::vector<std::string> names;
  for (const ForeignColumn& column : table.columns) names.push_back(sql_name(column.name));
  std::vector<std::string> order;
  for (const std::string& part : table.key) order.push_back(sql_name(part) + " COLLATE BINARY");
  const std::string rest =
      fmt::format("FROM main.{} {}", sql_name(table.name),
                  has_rowid ? "NOT INDEXED" : fmt::format("ORDER BY {}", fmt::join(order, ", ")));
  table.read = [database, names, rest](ForeignTable::Places columns, const auto& visit) {
    return database->for_each_row(fmt::format("SELECT {} {}", sql_list(names, columns), rest), {},
                                  visit);
  };
}

Status read_table(const Database& database, ForeignTable& table) {
  VARVE_TRY(read_columns(database, table));
  VARVE_TRY(read_references(database, table));
  VARVE_TRY(read_indexes(database, table));
  VARVE_ASSIGN(const auto triggers, database.rows(kTriggers, table.name));
  for (const auto& trigger : triggers) table.leave_out("the trigger " + trigger[0]);
  return {};
}

}  // namespace
}  // namespace sqlite

bool is_sqlite_file(const std::string& path) {
  constexpr std::string_view kMagic("SQLite format 3\0", 16);
  // Opening a pipe would use it up.
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return false;
  const auto file = posix_file_system().open(path, FileSystem::Mode::kRead);
  return file && (*file)->read(0, kMagic.size()).value_or("") == kMagic;
}

Result<ForeignDatabase> open_sqlite(const std::string& path, const ForeignOptions& options) {
  VARVE_ASSIGN(const auto database, sqlite::Database::open(path));
  VARVE_ASSIGN(const auto listed, database->rows(sqlite::kTables));
  ForeignDatabase opened;
  std::vector<ForeignTable> tables;
  for (const auto& row : listed) {
    if (row[1] != "table") {
      opened.notes.push_back(fmt::format("not carried over: the {} {}",
                                         row[1] == "view" ? "view" : "virtual table", row[0]));
      continue;
    }
    ForeignTable table{row[0], fmt::format("{}, table {}", path, row[0])};
    VARVE_TRY(sqlite::read_table(*database, table));
    if (row[3] == "1") table.leave_out("its CHECK constraints");
    sqlite::add_reader(database, table, row[2] == "0");
    tables.push_back(std::move(table));
  }
  opened.inputs = inputs_of(std::move(tables), options);
  return opened;
}

}  // namespace varve::transfer
