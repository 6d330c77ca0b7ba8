#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "table/view.h"
#include "where/condition.h"

// What devices have of a database: which tables and columns, under which rules.
namespace varve::sync {

// Every device has this table, which the database lacks: its own refused transactions. All columns
// are text but `refused_at` (timestamptz) and `writes` (jsonb), and the key is `id`.
inline constexpr std::string_view kRefusalsTable = "varve_refusals";
inline constexpr std::array<std::string_view, 6> kRefusalColumns = {
    "id", "refused_at", "code", "table_name", "reason", "writes"};

struct DeviceColumn {
  std::string name;
  std::string type;  // PostgreSQL's name, such as int8
  // In the table's `view.table.columns`. Nothing once it is no longer listed: then it is all NULL.
  std::optional<std::size_t> place;
  // In Layout::tables, if it is listed and a foreign key. That table is enabled, with a key of one
  // column.
  std::optional<std::size_t> parent;
};

struct DeviceTable {
  std::string name;
  std::vector<DeviceColumn> columns;  // in the device's order; later layouts only append
  std::vector<std::size_t> key;       // places in `columns`
  // If not, it has no rows, no rules and no listed columns, and the members below are empty.
  bool enabled = false;
  std::optional<where::Condition> read;  // a missing rule denies
  std::optional<where::Condition> write;
  std::vector<std::size_t> listed;  // the places of `columns`, sorted
  table::TableView view;            // with no db: see Stage::view

  // Its place in `columns`.
  [[nodiscard]] std::optional<std::size_t> find_column(std::string_view column) const;
};

// Threads: share a const one freely.
struct Layout {
  // The last transaction that changed it or the schema. Equal ones of one history are the same.
  T since = 0;
  // A table keeps its place in every later layout. The first is kRefusalsTable, never enabled.
  // Empty if nothing was ever enabled.
  std::vector<DeviceTable> tables;
  // What it was made from.
  std::shared_ptr<const Schema> schema;
  std::string stored;

  [[nodiscard]] std::optional<std::size_t> find_table(std::string_view table) const;
};

// A database after one transaction, with the layout that it had then.
// Ownership: copies are cheap, but keep that database value in memory. Threads: any.
struct Stage {
  Db db;  // its view ends at `t`
  T t = 0;
  std::shared_ptr<const Layout> layout;

  // `t` is at most db.basis(). It shares `known`, of the same history, if that is the layout.
  static Result<Stage> at(const Db& db, T t, const std::shared_ptr<const Layout>& known = {});
  // The same history after transaction `other`. Cheap; the layout must be the same there.
  [[nodiscard]] Stage moved_to(T other) const;

  // Of an enabled table. It copies the table's description, so keep it out of inner loops.
  [[nodiscard]] table::TableView view(std::size_t table) const;
};

// Whether the stage after it has another layout than the one before.
bool changes_layout(const Transaction& transaction);

}  // namespace varve::sync
