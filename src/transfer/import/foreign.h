#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "transfer/import/foreign_cell.h"
#include "transfer/import/input.h"

// What SQL databases have in common as sources. Names here are the database's own.
namespace varve::transfer {

struct ForeignColumn {
  std::string name;
  std::vector<ColumnType> types;  // it gets the first that all its cells fit
  int scale = 0;                  // of a decimal
  bool required = false;
  bool typeless = false;  // nothing is declared, so no type is a surprise
};

struct ForeignReference {
  std::vector<std::string> columns;
  std::string table;
  std::vector<std::string> targets;  // none for the primary key
  std::string on_delete;             // as in SQL: "CASCADE", "SET NULL", ...
};

struct ForeignTable {
  using Places = std::span<const std::size_t>;
  using RowVisitor = std::function<Status(std::span<const ForeignCell> cells)>;

  std::string name;
  std::string place;  // "shop.sqlite, table Order"
  std::vector<ForeignColumn> columns;
  std::vector<std::string> key;
  std::vector<std::vector<std::string>> uniques;
  std::vector<ForeignReference> references;
  std::vector<std::string> notes;
  // Gives the same rows in the same order each time, whatever the columns.
  std::function<Status(Places columns, const RowVisitor& visit)> read;

  // Notes that `what` is not carried over.
  void leave_out(std::string_view what);
};

struct ForeignOptions {
  bool lose_precision = false;
  // Called now and then while a table's types are being settled. An error stops that.
  std::function<Status(std::string_view table)> progress;
};

// Its inputs keep one snapshot open for as long as they or their sources last.
struct ForeignDatabase {
  std::vector<Input> inputs;
  std::vector<std::string> notes;  // of what belongs to no table
};

std::vector<Input> inputs_of(std::vector<ForeignTable> tables, const ForeignOptions& options);

// What SELECT lists for these columns, given an expression for each of the table's.
std::string sql_list(std::span<const std::string> expressions, ForeignTable::Places columns);

}  // namespace varve::transfer
