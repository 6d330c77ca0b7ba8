#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sync/cells.h"
#include "sync/devices.h"
#include "sync/merge/refusal.h"
#include "sync/merge/row_state.h"
#include "sync/upload_row.h"
#include "table/cells.h"
#include "tx/prepare.h"

// An upload on its way to a transaction. A "column" is a place in DeviceTable::columns, and a
// "place" one in the table's own columns. Rows refer to each other by key, as cells do.
namespace varve::sync::merging {

// Some of a row's cells, by place.
class Cells {
 public:
  using Entry = std::pair<std::size_t, Value>;

  [[nodiscard]] const Value* find(std::size_t place) const;
  [[nodiscard]] ValueView get(std::size_t place) const;  // nil if it is not among them
  void set(std::size_t place, Value cell);
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;  // sorted
};

// How the values of one of the upload's tables line up with the layout.
struct Binding {
  std::size_t table = 0;
  std::vector<std::optional<std::size_t>> columns;  // for each value; nothing unless it is listed
  std::vector<std::size_t> key;                     // the values that make it up, in its order
};

struct BoundOp {
  const v1::Upload::Op* op = nullptr;
  const Binding* binding = nullptr;

  // Whether it is an insert, or an update that changes the value.
  [[nodiscard]] bool modifies(std::size_t value) const;
};

enum class Past : std::uint8_t { kNone, kDeleted, kLive };

// A row that the upload names, or that such a row refers to.
struct Row {
  std::size_t table = 0;
  Value key;

  // What the device did.
  std::vector<BoundOp> ops;
  bool edited = false;    // more than a compensation
  bool written = false;   // an insert or an update
  bool inserted = false;  // an insert
  bool deleted = false;   // the last edit is a delete

  // What the database has. Of a deleted row, all is as it was just before its deletion.
  bool sought = false;
  Past past = Past::kNone;
  bool rekeyed = false;  // it counts as deleted, but its entity took another key
  EntityId former{};     // its entity until now
  EntityId entity{};     // the same, unless a revival has to take another
  T as_of = 0;
  RowState state;
  Cells before;  // of a live row, only those that merging reads

  // What becomes of it.
  bool alive = false;
  bool saw_all = false;   // the device had seen every tag
  bool tagged = false;    // it has the upload's tag
  bool retagged = false;  // `state` is to be stored
  Cells changes;          // all of them, unless it was live

  [[nodiscard]] ValueView after(std::size_t place) const {
    const Value* changed = changes.find(place);
    return changed != nullptr ? changed->view() : before.get(place);
  }
};

// Ownership: what it is given must outlive it. Threads: one.
class Plan {
 public:
  Plan(const Stage& stage, const v1::Upload& upload, const Device& device, Millis instant,
       const Limits& limits);

  const Stage& stage;
  const v1::Upload& upload;
  const Device& device;
  const Millis instant;  // of the transaction
  const Limits& limits;

  std::deque<Binding> bindings;
  std::deque<Row> rows;
  table::Room room;   // for the cells that are read
  Tags refused_tags;  // those that the device's refused uploads had seen
  // Set if the step that failed did so for the upload's content.
  std::optional<Fault> fault;

  [[nodiscard]] const DeviceTable& table(std::size_t place) const {
    return stage.layout->tables[place];
  }
  [[nodiscard]] const table::TableView& view(const Row& row) const { return table(row.table).view; }

  // Adds it, if need be.
  Result<Row*> row(std::size_t table, ValueView key);
  [[nodiscard]] Row* find(std::size_t table, ValueView key) const;
  // With the device's claims, on the database before the upload.
  Result<const where::Filter*> write_rule(std::size_t table);
  Result<const where::Filter*> read_rule(std::size_t table);

  std::unexpected<Error> refuse(Reason code, std::string_view table, std::string reason);
  std::unexpected<Error> refuse(Reason code, const Row& row, std::string reason);
  std::unexpected<Error> too_large(std::string_view table);
  // For reasons: "column NAME" if devices have it, and no name otherwise.
  [[nodiscard]] std::string name_column(const Row& row, std::size_t place) const;

 private:
  using Key = std::pair<std::size_t, ValueView>;  // a view of Row::key
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  Result<const where::Filter*> resolved(const std::optional<where::Condition>& rule,
                                        std::optional<where::Filter>& filter) const;

  absl::flat_hash_map<Key, Row*, KeyHash> by_key_;
  std::vector<std::optional<where::Filter>> write_rules_;
  std::vector<std::optional<where::Filter>> read_rules_;
  std::size_t cells_ = 0;  // of all `rows`
};

// The steps, in the order that they run.

Status read_refused_tags(Plan& plan);
// Gives each op to its row.
Status read_ops(Plan& plan);
// Decides which rows live, with which cells and tags, and checks the write rules.
Status resolve_conflicts(Plan& plan);
// The transaction, with its tags, if the schema allows it.
Result<tx::Prepared> write_rows(Plan& plan);
// Checks the write rules of the rows that :varve/onDelete changed. A table that is not enabled has
// none, and so denies.
Status check_cascades(Plan& plan, const Transaction& transaction);
// Refuses to let the user read a row that they could not, by writing it.
Status check_takeovers(Plan& plan, const Transaction& transaction);
// If one of those refused the upload: adds its tags to the device's `refused_tags`.
Status write_refused_tags(const Plan& plan, Transaction& transaction);

// What the steps share.

// The cell that a device's bytes mean.
Result<Value> parse_cell(Plan& plan, std::size_t table, std::size_t place, std::string_view bytes);
// Each of these fills in rows, all at once. The entity and state of those that are live:
Status find_live(Plan& plan, std::span<Row* const> rows);
// The cells of live rows that their write rule reads, and of edited ones the refs, tuples and
// retired ones:
Status read_cells(Plan& plan, std::span<Row* const> rows);
// The entity, state and cells of those that were deleted, of rows that are not live:
Status find_deleted(Plan& plan, std::span<Row* const> rows);
// Whether anything is said of the entity.
Result<bool> exists(const Db& db, EntityId e);

}  // namespace varve::sync::merging
