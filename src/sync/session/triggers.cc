#include "sync/session/triggers.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "db/entity_scan.h"
#include "sync/session/row_writer.h"
#include "sync/shapes/reading.h"

namespace varve::sync::session {
namespace {

// A row of the view that one of `moves` refers to by `column`.
Result<std::optional<EntityId>> some_parent(const ViewAt& at, const DeviceTable& table,
                                            const DeviceColumn& column,
                                            std::span<const RowMove> moves) {
  constexpr std::size_t kRowsAtOnce = 256;
  const AttrId reference = table.view.attributes[*column.place]->id;
  const AttrId parent_key = at.stage.layout->tables[*column.parent].view.key->id;
  for (std::size_t first = 0; first < moves.size(); first += kRowsAtOnce) {
    std::vector<EntityId> rows;
    for (const RowMove& move : moves.subspan(first, std::min(kRowsAtOnce, moves.size() - first))) {
      if (move.after != index::kLeastEntity) rows.push_back(move.after);
    }
    sort_distinct(rows);
    std::vector<EntityId> parents;
    VARVE_TRY(scan_values(at.stage.db, reference, rows, [&](std::size_t, ValueView value) {
      parents.push_back(value.as_ref());
      return Status();
    }));
    for (const EntityId parent : parents) {
      VARVE_ASSIGN(const std::optional<Value> key, at.stage.db.value(parent, parent_key));
      if (key && at.view.holds(*column.parent, parent)) return parent;
    }
  }
  return std::nullopt;
}

bool has_parent_table(const Layout& layout, std::size_t table, std::size_t parent) {
  return table < layout.tables.size() &&
         std::ranges::any_of(
             layout.tables[table].columns,
             [&](const DeviceColumn& column) { return column.parent == parent; });
}

// Those of `moves` that are held on `side`, at `stage`, and none before one that it refers to.
Result<std::vector<RowMove>> ancestors_first(const Stage& stage, std::size_t table,
                                             std::vector<RowMove> moves, EntityId RowMove::* side) {
  if (moves.empty()) return moves;
  std::ranges::sort(moves, {}, side);
  std::vector<EntityId> rows;
  for (const RowMove& move : moves) rows.push_back(move.*side);
  std::vector<std::vector<std::size_t>> parents(rows.size());
  const DeviceTable& described = stage.layout->tables[table];
  for (const DeviceColumn& column : described.columns) {
    if (column.parent != table) continue;
    const AttrId reference = described.view.attributes[*column.place]->id;
    VARVE_TRY(scan_values(stage.db, reference, rows, [&](std::size_t row, ValueView value) {
      const auto parent = std::ranges::lower_bound(rows, value.as_ref());
      if (parent != rows.end() && *parent == value.as_ref()) {
        parents[row].push_back(static_cast<std::size_t>(parent - rows.begin()));
      }
      return Status();
    }));
  }
  std::vector<RowMove> ordered;
  for (const std::size_t row : after_their_parents(parents)) ordered.push_back(moves[row]);
  return ordered;
}

}  // namespace

Status order_by_ancestry(const Stage& from, const Stage& to, std::size_t table,
                         std::vector<RowMove>& moves) {
  if (!has_parent_table(*from.layout, table, table) &&
      !has_parent_table(*to.layout, table, table)) {
    return {};
  }
  std::vector<RowMove> staying;
  std::vector<RowMove> leaving;
  for (const RowMove& move : moves) {
    (move.after == index::kLeastEntity ? leaving : staying).push_back(move);
  }
  VARVE_ASSIGN(moves, ancestors_first(to, table, std::move(staying), &RowMove::after));
  VARVE_ASSIGN(leaving, ancestors_first(from, table, std::move(leaving), &RowMove::before));
  moves.insert(moves.end(), leaving.rbegin(), leaving.rend());
  return {};
}

Result<bool> add_descendants(const ViewAt& at, std::vector<std::pair<std::size_t, EntityId>> rows,
                             std::size_t budget, Moves& moves) {
  if (rows.empty()) return true;
  const Cancellation never;
  shapes::Work work(budget, never);
  const std::vector<DeviceTable>& tables = at.stage.layout->tables;
  absl::flat_hash_set<std::pair<std::size_t, EntityId>> sent;
  for (std::size_t table = 0; table < moves.size(); ++table) {
    for (const RowMove& move : moves[table]) sent.emplace(table, move.after);
  }
  absl::flat_hash_set<std::pair<std::size_t, EntityId>> reached(rows.begin(), rows.end());
  while (!rows.empty()) {
    const std::pair<std::size_t, EntityId> parent = rows.back();
    rows.pop_back();
    for (std::size_t table = 0; table < tables.size(); ++table) {
      std::vector<EntityId> children;
      for (const DeviceColumn& column : tables[table].columns) {
        if (column.parent != parent.first) continue;
        const AttrId reference = tables[table].view.attributes[*column.place]->id;
        const auto add = [&](EntityId child, EntityId /*parent*/) { children.push_back(child); };
        Status found =
            shapes::for_each_child(at.stage.db, reference, {&parent.second, 1}, work, add);
        if (work.exhausted()) return false;
        VARVE_TRY(std::move(found));
      }
      for (const EntityId child : children) {
        if (!at.view.holds(table, child) || !reached.emplace(table, child).second) continue;
        rows.emplace_back(table, child);
        if (!sent.contains({table, child})) moves[table].push_back({.after = child});
      }
    }
  }
  return true;
}

Status add_unchanged_parents(const ViewAt& at, bool as_inserts, Moves& moves) {
  const std::vector<DeviceTable>& tables = at.stage.layout->tables;
  moves.resize(tables.size());
  std::vector<std::size_t> unchecked;
  for (std::size_t table = 0; table < tables.size(); ++table) {
    if (!moves[table].empty()) unchecked.push_back(table);
  }
  while (!unchecked.empty()) {
    const std::size_t table = unchecked.back();
    unchecked.pop_back();
    for (const DeviceColumn& column : tables[table].columns) {
      if (!column.parent || !moves[*column.parent].empty()) continue;
      VARVE_ASSIGN(const auto parent, some_parent(at, tables[table], column, moves[table]));
      if (!parent) continue;
      moves[*column.parent].push_back({as_inserts ? index::kLeastEntity : *parent, *parent});
      unchecked.push_back(*column.parent);
    }
  }
  return {};
}

OpLogs mute_descendants(const Layout& from, const Layout& to, const Moves& moves,
                        std::set<std::size_t> also_losing) {
  std::set<std::size_t> losing = std::move(also_losing);
  for (std::size_t table = 0; table < moves.size(); ++table) {
    if (std::ranges::count(moves[table], index::kLeastEntity, &RowMove::after) > 0) {
      losing.insert(table);
    }
  }
  OpLogs out;
  std::vector<bool> below(to.tables.size());
  for (std::vector<std::size_t> unchecked(losing.begin(), losing.end()); !unchecked.empty();) {
    const std::size_t parent = unchecked.back();
    unchecked.pop_back();
    for (std::size_t table = 0; table < to.tables.size(); ++table) {
      if (below[table]) continue;
      if (!has_parent_table(from, table, parent) && !has_parent_table(to, table, parent)) continue;
      below[table] = true;
      unchecked.push_back(table);
      if (table < moves.size() && !moves[table].empty()) continue;
      WireRow nothing;
      for (std::size_t i = 0; i < to.tables[table].columns.size(); ++i) nothing.add_null();
      out.gone(table, nothing);
    }
  }
  return out;
}

}  // namespace varve::sync::session
