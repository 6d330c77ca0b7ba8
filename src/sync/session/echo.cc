#include "sync/session/echo.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "sync/cells.h"
#include "sync/devices.h"
#include "sync/session/row_writer.h"
#include "sync/session/triggers.h"
#include "sync/tags.h"
#include "sync/upload_row.h"
#include "sync/values.h"
#include "table/cells.h"

namespace varve::sync::session {
namespace {

// Far more than an index takes. The key may be of an upload that was refused for its size.
constexpr std::size_t kMostKeyValues = 65'536;

struct GoneRuns {
  std::size_t most_rows = 0;
  std::size_t rows = 0;
  EchoOps ops;

  void gone(std::size_t table, const WireRow& key) {
    if (rows++ % most_rows == 0) ops.gone.emplace_back();
    ops.gone.back().gone(table, key);
    ops.losing.insert(table);
  }
};

// Repairs the rows of one table.
class TableEcho {
 public:
  using SpelledKey = std::vector<std::string>;

  TableEcho(std::size_t table, const Stage& from, const ViewAt& to, std::vector<RowMove>& moves)
      : table_(table),
        described_(to.stage.layout->tables[table]),
        from_(from),
        to_(to),
        moves_(moves) {
    for (const RowMove& move : moves) {
      if (move.after == index::kLeastEntity) {
        leaving_.insert(move.before);
      } else {
        staying_.insert(move.after);
      }
    }
  }

  // `places` are those of the key's columns in the row, which is whole.
  Status touch(const v1::Upload::Row& row, std::span<const int> places, bool deleted,
               GoneRuns& out) {
    SpelledKey key;
    for (const int place : places) {
      const std::optional<std::string_view> part = value_at(row, static_cast<std::size_t>(place));
      if (!part) return {};
      key.emplace_back(*part);
    }
    const bool fresh = seen_.insert(key).second;
    if (!fresh && !deleted) return {};
    VARVE_ASSIGN(const bool covered, cover(key, deleted));
    if (covered || !fresh) return {};
    WireRow gone;
    for (std::size_t column = 0; column < described_.columns.size(); ++column) {
      const auto part = std::ranges::find(described_.key, column);
      if (part == described_.key.end()) {
        gone.add_null();
      } else {
        gone.add(key[static_cast<std::size_t>(part - described_.key.begin())]);
      }
    }
    out.gone(table_, gone);
    return {};
  }

  std::vector<EntityId> survivors;  // held, though the device deleted them

 private:
  // Whether the moves, after any addition, decide what the device has under this very key.
  Result<bool> cover(const SpelledKey& key, bool deleted) {
    if (!described_.enabled) return false;
    std::vector<Value> parts;
    bool as_we_spell_it = true;
    for (std::size_t i = 0; i < key.size(); ++i) {
      const DeviceColumn& column = described_.columns[described_.key[i]];
      const table::TableColumn& source = described_.view.table.columns[*column.place];
      if (count_wire_values(source, key[i]) > kMostKeyValues) return false;
      Result<Value> part = parse_wire(source, key[i]);
      if (!part) return false;
      std::string ours;
      append_wire(ours, source, *part);
      // SQLite holds these as numbers, however they are spelled.
      const bool number = column.type.starts_with("float") || column.type.starts_with("int");
      as_we_spell_it = as_we_spell_it && (number || ours == key[i]);
      parts.push_back(*std::move(part));
    }
    const Value cell = key_of_parts(*described_.view.key, std::move(parts));

    VARVE_ASSIGN(const std::optional<EntityId> now, row_at(to_.stage, cell));
    if (now && to_.view.holds(table_, *now)) {
      if (staying_.insert(*now).second) moves_.push_back({.after = *now});
      if (deleted) survivors.push_back(*now);
      return as_we_spell_it;
    }
    if (leaving_.empty()) return false;
    VARVE_ASSIGN(const std::optional<EntityId> before, row_at(from_, cell));
    return as_we_spell_it && before && leaving_.contains(*before);
  }

  [[nodiscard]] Result<std::optional<EntityId>> row_at(const Stage& stage, ValueView key) const {
    const table::TableView& view = stage.layout->tables[table_].view;
    return table::find_row(stage.db, *view.schema, *view.key, key);
  }

  std::size_t table_;
  const DeviceTable& described_;
  const Stage& from_;
  const ViewAt& to_;
  std::vector<RowMove>& moves_;
  absl::flat_hash_set<EntityId> leaving_;
  absl::flat_hash_set<EntityId> staying_;
  absl::flat_hash_set<SpelledKey> seen_;
};

// Where an upload has the table's key; nothing if it lacks a part.
std::optional<std::vector<int>> uploaded_key_places(const DeviceTable& table,
                                                    const v1::Upload::Table& uploaded) {
  std::vector<int> places;
  for (const std::size_t part : table.key) {
    const auto found = std::ranges::find(uploaded.columns(), table.columns[part].name);
    if (found == uploaded.columns().end()) return std::nullopt;
    places.push_back(static_cast<int>(found - uploaded.columns().begin()));
  }
  return places;
}

Status echo_refusal(const v1::Upload& upload, const Db& db, OpLogs& out) {
  VARVE_ASSIGN(const Device device, active_device(db, upload.device()));
  VARVE_ASSIGN(const std::optional<stored::Refusal> refusal, refusal_of(db, device, upload));
  if (!refusal) return {};
  std::string arrived;
  append_wire(arrived, {.type = ValueType::kInstant}, ValueView::instant(refusal->arrived()));
  const std::array<std::string, kRefusalColumns.size()> values = {
      fmt::format("{}-{}", upload.timestamp(), upload.lsn()),
      arrived,
      refusal->code(),
      refusal->table(),
      refusal->reason(),
      refusal->writes().empty() ? "[]" : refusal->writes()};
  WireRow row;
  for (const std::string& value : values) row.add(value);
  out.insert(0, row, Tags{fmt::format("{}@{}", kServerOrigin, refusal->arrived())});
  return {};
}

}  // namespace

OpLogs EchoOps::all() const {
  OpLogs ops;
  for (const OpLogs& run : gone) ops.append(run);
  ops.append(refusal);
  return ops;
}

Result<std::optional<EchoOps>> add_echo(const v1::Upload& upload, const Stage& from,
                                        const ViewAt& to, Vintage vintage, std::size_t most_rows,
                                        std::size_t budget, Moves& moves) {
  const Layout& layout = *to.stage.layout;
  moves.resize(layout.tables.size());
  std::vector<std::vector<const v1::Upload::Op*>> ops(upload.tables().size());
  for (const v1::Upload::Op& op : upload.ops()) ops[op.table()].push_back(&op);

  // By the layout's tables, children first: see RowWriter.
  std::multimap<std::size_t, int> uploaded;
  for (int i = 0; i < upload.tables_size(); ++i) {
    const std::optional<std::size_t> table = layout.find_table(upload.tables(i).name());
    if (table && upload.tables(i).name() != kRefusalsTable) uploaded.emplace(*table, i);
  }
  std::vector<std::size_t> order = parents_first(layout, layout);
  std::ranges::reverse(order);

  GoneRuns out{most_rows};
  std::vector<std::pair<std::size_t, EntityId>> survivors;
  for (const std::size_t table : order) {
    auto [each, end] = uploaded.equal_range(table);
    if (each == end) continue;
    TableEcho echo(table, from, to, moves[table]);
    for (; each != end; ++each) {
      const auto places = uploaded_key_places(layout.tables[table], upload.tables(each->second));
      if (!places) continue;
      for (const v1::Upload::Op* op : ops[static_cast<std::size_t>(each->second)]) {
        VARVE_TRY(echo.touch(op->row(), *places, op->kind() == v1::Upload::Op::DELETE, out));
        if (op->has_old_row()) VARVE_TRY(echo.touch(op->old_row(), *places, false, out));
      }
    }
    for (const EntityId row : echo.survivors) survivors.emplace_back(table, row);
  }
  if (vintage == Vintage::kOld) {
    VARVE_ASSIGN(const bool added, add_descendants(to, std::move(survivors), budget, moves));
    if (!added) return std::nullopt;
  }
  VARVE_TRY(echo_refusal(upload, to.stage.db, out.ops.refusal));
  return std::move(out.ops);
}

}  // namespace varve::sync::session
