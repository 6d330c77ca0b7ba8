#include <algorithm>

#include "sync/merge/plan.h"
#include "table/touches.h"
#include "tx/draft.h"

namespace varve::sync::merging {
namespace {

// A key with foreign parts has a stored form for each entity that its parents have had. Only this
// many of the latest are tried.
constexpr std::size_t kMostHolders = 64;

constexpr T kStillHeld = UINT64_MAX;

struct Holder {
  EntityId e{};
  T until = kStillHeld;  // the transaction that last took the key from it
};

Result<std::vector<Holder>> holders_of(const Db& db, const Attribute& key, ValueView cell);

// The values of `key` that have shown as `cell`, part by part.
Result<std::vector<std::vector<Value>>> stored_forms(const Db& db, const Attribute& key,
                                                     ValueView cell) {
  const std::vector<Value> parts = parts_of_key(key, cell);
  std::vector<std::vector<Value>> forms(parts.size() == key.key_parts().size() ? 1 : 0);
  for (std::size_t i = 0; i < parts.size() && !forms.empty(); ++i) {
    const Attribute& part = *db.schema().attribute(key.key_parts()[i]);
    std::vector<Value> options;
    if (part.refers_to && !parts[i].view().is_nil()) {
      VARVE_ASSIGN(const std::vector<Holder> parents,
                   holders_of(db, *db.schema().attribute(*part.refers_to), parts[i]));
      for (const Holder& parent : parents) options.emplace_back(ValueView::ref(parent.e));
    } else {
      options.push_back(parts[i]);
    }
    std::vector<std::vector<Value>> longer;
    for (const std::vector<Value>& form : forms) {
      for (const Value& option : options) {
        if (longer.size() < kMostHolders) longer.emplace_back(form).push_back(option);
      }
    }
    forms = std::move(longer);
  }
  return forms;
}

// The latest first. It recurses by the schema, in which keys cannot refer in a circle.
Result<std::vector<Holder>> holders_of(const Db& db, const Attribute& key, ValueView cell) {
  VARVE_ASSIGN(const auto forms, stored_forms(db, key, cell));
  std::vector<Holder> holders;
  for (const std::vector<Value>& form : forms) {
    const Value value = key_of_parts(key, form);
    const std::size_t first = holders.size();
    VARVE_TRY(table::scan_writes(db, index::Range::holders(key.id, value), 0)
                  .for_each([&](const Datom& event) {
                    if (holders.size() == first || holders.back().e != event.e)
                      holders.push_back({event.e});
                    holders.back().until = event.added ? kStillHeld : event.t;
                  }));
  }
  std::ranges::stable_sort(holders, std::greater<>(), &Holder::until);
  holders.resize(std::min(holders.size(), kMostHolders));
  return holders;
}

Status find_last_holder(Plan& plan, Row& row) {
  const Db& db = plan.stage.db;
  const Attribute& key = *plan.view(row).key;
  VARVE_ASSIGN(const std::vector<Holder> holders, holders_of(db, key, row.key));
  for (const Holder& holder : holders) {
    if (holder.until == kStillHeld) continue;
    if (table::has_foreign_part(db.schema(), key)) {
      // Its parent may have had another key by then.
      VARVE_ASSIGN(const auto then,
                   table::find_row(db.as_of(holder.until - 1), db.schema(), key, row.key));
      if (then != holder.e) continue;
    }
    VARVE_ASSIGN(const auto next_key, db.as_of(holder.until).value(holder.e, key.id));
    VARVE_ASSIGN(const auto present_key, db.value(holder.e, key.id));
    row.rekeyed = next_key || present_key;
    row.past = Past::kDeleted;
    row.former = row.entity = holder.e;
    row.as_of = holder.until - 1;
    break;
  }
  return {};
}

// Calls `visit(db, batch)` with rows of one table and one time, in order of entity.
template <typename Visit>
Status in_batches(const Plan& plan, std::span<Row* const> rows, Past past, const Visit& visit) {
  std::vector<Row*> found;
  std::ranges::copy_if(rows, std::back_inserter(found),
                       [&](const Row* row) { return row->past == past; });
  std::ranges::sort(found, {},
                    [](const Row* row) { return std::tuple(row->table, row->as_of, row->entity); });
  return tx::for_each_run(
      std::span<Row* const>(found),
      [](const Row* x, const Row* y) { return x->table == y->table && x->as_of == y->as_of; },
      [&](std::span<Row* const> batch) {
        return visit(plan.stage.db.as_of(batch[0]->as_of), batch);
      });
}

std::vector<EntityId> entities_of(std::span<Row* const> batch) {
  std::vector<EntityId> entities;
  entities.reserve(batch.size());
  for (const Row* row : batch) entities.push_back(row->entity);
  return entities;
}

Status fill_states(const Plan& plan, const Db& db, std::span<Row* const> batch) {
  VARVE_ASSIGN(std::vector<RowState> states,
               read_states(db, plan.table(batch[0]->table), entities_of(batch), Detail::kWinners));
  for (std::size_t i = 0; i < batch.size(); ++i) batch[i]->state = std::move(states[i]);
  return {};
}

Status fill_cells(Plan& plan, const Db& db, std::span<Row* const> batch, std::size_t place) {
  const DeviceTable& table = plan.table(batch[0]->table);
  const table::CellReader reader{db, db.schema(), plan.room};
  const Result<Column> cells = reader.cells(*table.view.attributes[place], entities_of(batch));
  if (plan.room.exceeded()) return plan.too_large(table.name);
  if (!cells) return std::unexpected(cells.error());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (!(*cells)[i].is_nil()) batch[i]->before.set(place, Value((*cells)[i]));
  }
  return {};
}

// Whether an edit needs the column's present cell: to find the row's parents, to tell which
// values are new where those have to be checked, or to keep the types of a tuple's items.
bool edits_read(const Attribute& column) {
  const bool is_ref = column.type == ValueType::kRef;
  return column.retired || column.type == ValueType::kTuple ||
         (is_ref && (!column.many || !column.refers_to || column.component));
}

}  // namespace

Status find_live(Plan& plan, std::span<Row* const> rows) {
  const Db& db = plan.stage.db;
  std::vector<Row*> fresh;
  for (Row* row : rows) {
    if (std::exchange(row->sought, true)) continue;
    VARVE_ASSIGN(const std::optional<EntityId> entity,
                 table::find_row(db, db.schema(), *plan.view(*row).key, row->key));
    if (!entity) continue;
    row->past = Past::kLive;
    row->former = row->entity = *entity;
    row->as_of = plan.stage.t;
    row->alive = true;
    fresh.push_back(row);
  }
  return in_batches(plan, fresh, Past::kLive, [&](const Db& then, std::span<Row* const> batch) {
    return fill_states(plan, then, batch);
  });
}

Status read_cells(Plan& plan, std::span<Row* const> rows) {
  const auto read = [&](const Db& db, std::span<Row* const> batch) -> Status {
    const DeviceTable& table = plan.table(batch[0]->table);
    VARVE_ASSIGN(const where::Filter* rule, plan.write_rule(batch[0]->table));
    const bool edits = std::ranges::any_of(batch, &Row::edited);
    for (std::size_t place = 0; place < table.view.attributes.size(); ++place) {
      if (std::ranges::binary_search(rule->columns(), place) ||
          (edits && edits_read(*table.view.attributes[place]) &&
           std::ranges::binary_search(table.listed, place))) {
        VARVE_TRY(fill_cells(plan, db, batch, place));
      }
    }
    return {};
  };
  return in_batches(plan, rows, Past::kLive, read);
}

Status find_deleted(Plan& plan, std::span<Row* const> rows) {
  for (Row* row : rows) VARVE_TRY(find_last_holder(plan, *row));
  const auto read = [&](const Db& then, std::span<Row* const> batch) -> Status {
    for (std::size_t place = 0; place < plan.view(*batch[0]).attributes.size(); ++place) {
      VARVE_TRY(fill_cells(plan, then, batch, place));
    }
    return fill_states(plan, then, batch);
  };
  return in_batches(plan, rows, Past::kDeleted, read);
}

Result<bool> exists(const Db& db, EntityId e) {
  if (!tx::is_allocated(db, e)) return false;
  index::Cursor cursor = db.scan(index::Range::entity(e));
  VARVE_ASSIGN(const index::Slice facts, cursor.next());
  return !facts.empty();
}

}  // namespace varve::sync::merging
