#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "transfer/import/import.h"
#include "transfer/import/key_list.h"

// What the stages of an import share. They are declared in stages.h.
namespace varve::transfer::importer {

using Places = std::vector<std::size_t>;

// Some of a table's rows.
class RowSet {
 public:
  void add(std::uint64_t row);
  [[nodiscard]] bool has(std::uint64_t row) const { return row < bits_.size() && bits_[row]; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

 private:
  std::vector<bool> bits_;
  std::uint64_t size_ = 0;
};

// The type of a key, and of its parts if it is a composite.
struct KeyShape {
  ValueType type = ValueType::kNil;
  std::vector<KeyShape> parts;
};

// Where a column's cells come from, and when they are written.
struct ColumnPlan {
  enum class Origin : std::uint8_t { kAbsent, kCopied, kTuple, kRowNumber };

  Origin origin = Origin::kAbsent;
  Places from;                     // in the source's columns
  bool declared_required = false;  // by the source, so that a later run would add it again
  bool deferred = false;           // it refers to rows yet to come, so a second pass writes it
  bool cleared = false;            // rows to be deleted lose it first
  std::optional<KeyShape> shape;   // for a copied reference to a composite key

  [[nodiscard]] bool given() const { return origin != Origin::kAbsent; }
};

// One table, whether or not it is imported. "Source rows" and "stored rows" are numbered from 0 in
// the order of their scans.
struct TablePlan {
  table::Table table;                  // as it will be; its first columns are the stored ones
  std::optional<table::Table> stored;  // as it is
  std::vector<ColumnPlan> columns;     // beside table.columns
  Input input;
  WantedTypes wanted;
  std::unique_ptr<Source> source;  // null unless it is imported
  std::vector<std::string> notes;

  std::optional<KeyList> keys;
  std::optional<KeyList> stored_keys;  // read only where needed
  std::uint64_t stored_rows = 0;

  // Of source rows.
  RowSet known;     // their keys are stored
  RowSet together;  // they need each other, so one transaction writes them, first
  // Of stored rows.
  RowSet matched;       // their keys are in the source
  RowSet doomed;        // to be deleted
  RowSet referred_to;   // doomed rows that others refer to
  RowSet doomed_first;  // doomed rows whose unique values the source gives to others
  bool delete_at_once = false;

  std::uint64_t datoms = 0;

  [[nodiscard]] std::uint64_t rows() const { return source ? source->table().rows : 0; }
  [[nodiscard]] bool in_key(std::size_t column) const;
  // Null for a new column.
  [[nodiscard]] const table::TableColumn* before(std::size_t column) const;
  // Whether rows may lack the column while the import runs.
  [[nodiscard]] bool can_be_empty(std::size_t column) const;
  // "id", or "(a, b)".
  [[nodiscard]] std::string names(const Places& places) const;
  // Where a source row has a cell.
  [[nodiscard]] std::string place(std::uint64_t line, std::size_t column) const;
};

struct Chunk {
  std::span<const Column> cells;         // of the columns asked for
  std::span<const std::uint64_t> lines;  // empty for stored rows
  std::uint64_t first = 0;
  std::size_t size = 0;
};

// What messages say of a row.
struct ShownRow {
  std::string place;   // of its first cell; empty for a stored row
  std::string values;  // "5", or "(1, 2)"
};

enum class Side : std::uint8_t { kSource, kStored };

struct Job {
  using Visitor = std::function<Status(const Chunk&)>;

  const ImportOptions& options;
  Destination& destination;
  std::vector<TablePlan> tables;  // once planned, each after those that it refers to, cycles aside
  Spill spill;
  std::string_view stage;  // for progress: "checking"

  // Null if there is none. Names match in lower snake case.
  TablePlan* find(std::string_view name);
  // `columns` are distinct places in plan.table.columns.
  Status scan(const TablePlan& plan, Side side, const Places& columns, const Visitor& visit) const;
  [[nodiscard]] Result<ShownRow> show(const TablePlan& plan, Side side, const Places& columns,
                                      std::uint64_t row) const;
  // How many entries each of so many lists may hold in memory.
  [[nodiscard]] std::size_t list_capacity(std::size_t lists) const;
  // Whether one transaction of the usual size can hold so many of the table's rows.
  [[nodiscard]] bool fits_a_batch(const TablePlan& plan, std::uint64_t rows) const;

  // Lists the values that `columns` have together, or the items of one of cardinality many.
  Result<KeyList> list(const TablePlan& plan, Side side, const Places& columns);
  // Fills in plan.stored_keys and plan.stored_rows, once.
  Status need_stored_keys(TablePlan& plan);
};

// The most that a datom takes on Corium's wire, less any text.
inline constexpr std::size_t kWireDatomBytes = 32;

Places first_places(std::size_t count);
// Adds `place` unless it is there, and returns where it is.
std::size_t include(Places& places, std::size_t place);

std::vector<Fingerprint> item_fingerprints(ValueView tuple);

// Calls `visit(entry)` for each row of `chunk` that has a value in the cells at `places`; or, if
// they are one cell of cardinality `many`, for each of its items.
template <typename Visit>
void for_each_key(const Chunk& chunk, const Places& places, bool many, Visit visit) {
  std::vector<ValueView> values(places.size());
  for (std::size_t row = 0; row < chunk.size; ++row) {
    bool any = false;
    for (std::size_t i = 0; i < places.size(); ++i) {
      values[i] = chunk.cells[places[i]][row];
      any = any || !values[i].is_nil();
    }
    if (!any) continue;
    if (!many) {
      visit(KeyEntry{fingerprint_of(values), chunk.first + row});
      continue;
    }
    for (const Fingerprint key : item_fingerprints(values[0])) {
      visit(KeyEntry{key, chunk.first + row});
    }
  }
}

}  // namespace varve::transfer::importer
