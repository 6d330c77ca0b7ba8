#include <algorithm>
#include <iterator>

#include "model/sync_attributes.h"
#include "sync/hidden.h"
#include "sync/shapes/move_list.h"
#include "table/touches.h"

namespace varve::sync {
namespace shapes {
namespace {

// Calls `visit` with the datoms of `attribute` on `rows` from transaction `first` on, and perhaps
// with some on other entities. Its work follows the fewer of the rows and the writes.
template <typename Visit>
Status for_each_write(const Db& db, AttrId attribute, T first, Entities rows, const Visit& visit) {
  if (rows.empty()) return {};
  index::Range range = index::Range::attribute(attribute);
  range.from.e = rows.front();
  range.to.e = rows.back();
  index::Cursor cursor = table::scan_writes(db, range, first);
  while (true) {
    VARVE_ASSIGN(const index::Slice slice, cursor.next());
    if (slice.empty()) return {};
    for (std::size_t row = slice.begin; row < slice.end; ++row) visit((*slice.rows)[row]);
    const EntityId last = slice.rows->e[slice.end - 1];
    range.from.e = *std::ranges::lower_bound(rows, last);
    if (range.from.e != last) cursor.seek(range);
  }
}

// For a table that is enabled at both stages.
class TableDifference {
 public:
  TableDifference(const Stage& from, const Stage& to, std::size_t table, const Cancellation& stop)
      : from_(from),
        to_(to),
        then_(from.layout->tables[table]),
        now_(to.layout->tables[table]),
        work_(SIZE_MAX, stop) {}

  Status add_moves(Entities before, Entities after, MoveList& moves) {
    Rows either;
    std::ranges::set_union(before, after, std::back_inserter(either));
    table::EntitySet rekeyed;
    VARVE_TRY(add_changed(then_.view.key, now_.view.key, either, rekeyed));
    Rows both;
    std::ranges::set_intersection(before, after, std::back_inserter(both));
    VARVE_ASSIGN(const table::EntitySet changed, changed_among(both));
    for (const EntityId row : either) {
      const bool was_held = !before.empty() && before.front() == row;
      const bool is_held = !after.empty() && after.front() == row;
      before = before.subspan(was_held ? 1 : 0);
      after = after.subspan(is_held ? 1 : 0);
      if (was_held != is_held || changed.contains(row) || rekeyed.contains(row)) {
        moves.add(row, was_held, is_held, rekeyed.contains(row));
      }
    }
    return {};
  }

 private:
  static const Attribute* listed(const DeviceTable& table, std::size_t column) {
    if (column >= table.columns.size() || !table.columns[column].place) return nullptr;
    return table.view.attributes[*table.columns[column].place];
  }

  Result<table::EntitySet> changed_among(Entities rows) {
    table::EntitySet changed;
    for (std::size_t column = 0; column < now_.columns.size(); ++column) {
      VARVE_TRY(add_changed(listed(then_, column), listed(now_, column), rows, changed));
    }
    VARVE_TRY(
        for_each_write(to_.db, builtin::kMergeTags, from_.t + 1, rows, [&](const Datom& tags) {
          if (hidden_name(tags.v) == now_.name) changed.add(tags.e);
        }));
    return changed;
  }

  // Any write of a listed column counts for a row's tags, so one that begins or ceases to be listed
  // affects every row that ever had it. What is written while it is not listed must not show.
  Status add_changed(const Attribute* then, const Attribute* now, Entities rows,
                     table::EntitySet& changed) {
    VARVE_TRY(work_.charge(0));
    const auto add = [&](const Datom& datom) { changed.add(datom.e); };
    if (then == nullptr || now == nullptr || then->id != now->id || then->many != now->many) {
      if (then != nullptr) VARVE_TRY(for_each_write(from_.db, then->id, 0, rows, add));
      return now != nullptr ? for_each_write(to_.db, now->id, 0, rows, add) : Status();
    }
    VARVE_TRY(for_each_write(to_.db, now->id, from_.t + 1, rows, add));
    const bool shows_keys = table::has_foreign_part(*then_.view.schema, *then) ||
                            table::has_foreign_part(*now_.view.schema, *now);
    return shows_keys ? add_unequal(*then, *now, rows, changed) : Status();
  }

  Status add_unequal(const Attribute& then, const Attribute& now, Entities rows,
                     table::EntitySet& changed) {
    return table::in_parts(rows, [&](Entities part, table::Room& room) -> Status {
      VARVE_TRY(work_.charge(0));
      const table::CellReader earlier{from_.db, *then_.view.schema, room};
      const table::CellReader later{to_.db, *now_.view.schema, room};
      VARVE_ASSIGN(const Column old_cells, earlier.cells(then, part));
      VARVE_ASSIGN(const Column new_cells, later.cells(now, part));
      for (std::size_t i = 0; i < part.size(); ++i) {
        if (old_cells[i] != new_cells[i]) changed.add(part[i]);
      }
      return {};
    });
  }

  const Stage& from_;
  const Stage& to_;
  const DeviceTable& then_;
  const DeviceTable& now_;
  Work work_;
};

}  // namespace
}  // namespace shapes

Result<Moves> difference(const ViewAt& from, const ViewAt& to, const Cancellation& stop) {
  std::vector<shapes::Rows> before = from.view.rows();
  std::vector<shapes::Rows> after = to.view.rows();
  Moves moves(to.stage.layout->tables.size());
  before.resize(moves.size());
  after.resize(moves.size());
  for (std::size_t table = 0; table < moves.size(); ++table) {
    shapes::MoveList list;
    if (!before[table].empty() && to.stage.layout->tables[table].enabled) {
      shapes::TableDifference both(from.stage, to.stage, table, stop);
      VARVE_TRY(both.add_moves(before[table], after[table], list));
    } else {
      for (const EntityId row : before[table]) list.add(row, true, false, false);
      for (const EntityId row : after[table]) list.add(row, false, true, false);
    }
    VARVE_ASSIGN(moves[table], std::move(list).finish(from.stage, to.stage, table));
  }
  return moves;
}

}  // namespace varve::sync
