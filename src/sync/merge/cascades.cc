#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>

#include "db/entity_scan.h"
#include "sync/merge/plan.h"
#include "sync/shapes/reading.h"

namespace varve::sync::merging {
namespace {

// By enabled table, the entities that lose a value which no resolved row gave up.
std::map<std::size_t, std::vector<EntityId>> find_cascaded(const Plan& plan, const Datoms& datoms) {
  absl::flat_hash_map<AttrId, std::pair<std::size_t, std::size_t>> places;  // with their tables
  for (std::size_t table = 0; table < plan.stage.layout->tables.size(); ++table) {
    const std::vector<const Attribute*>& attributes = plan.table(table).view.attributes;
    for (std::size_t place = 0; place < attributes.size(); ++place) {
      places.try_emplace(attributes[place]->id, table, place);
    }
  }
  absl::flat_hash_map<std::pair<std::size_t, EntityId>, const Row*> resolved;
  for (const Row& row : plan.rows) {
    if (row.past == Past::kLive) resolved.try_emplace({row.table, row.entity}, &row);
  }
  std::map<std::size_t, std::vector<EntityId>> cascaded;
  for (std::size_t i = 0; i < datoms.size(); ++i) {
    const auto column = places.find(datoms.a[i]);
    if (is_added(datoms.stamp[i]) || column == places.end()) continue;
    const auto [table, place] = column->second;
    if (const auto found = resolved.find({table, datoms.e[i]}); found != resolved.end()) {
      if (!found->second->alive || found->second->changes.find(place) != nullptr) continue;
    }
    cascaded[table].push_back(datoms.e[i]);
  }
  return cascaded;
}

// Whether a row of a table that is not enabled loses a value.
bool reaches_unsynced(const Plan& plan, const Datoms& datoms) {
  absl::flat_hash_set<AttrId> synced;  // the keys
  for (const DeviceTable& table : plan.stage.layout->tables) {
    if (table.enabled) synced.insert(table.view.key->id);
  }
  for (std::size_t i = 0; i < datoms.size(); ++i) {
    if (is_added(datoms.stamp[i])) continue;
    const Attribute* column = plan.stage.db.schema().attribute(datoms.a[i]);
    if (column != nullptr && column->row_key && !synced.contains(*column->row_key)) return true;
  }
  return false;
}

// Whether the filter matches each of the entities that is a row in `db`.
Result<bool> all_rows_match(const Db& db, const DeviceTable& table, const where::Filter& filter,
                            shapes::Rows entities) {
  VARVE_TRY(shapes::keep_rows(db, table.view.key->id, entities));
  const std::size_t rows = entities.size();
  VARVE_TRY(shapes::keep_matching(db, table, filter, entities));
  return entities.size() == rows;
}

}  // namespace

Status check_cascades(Plan& plan, const Transaction& transaction) {
  const auto is_deleted = [](const Row& row) { return row.past == Past::kLive && !row.alive; };
  if (std::ranges::none_of(plan.rows, is_deleted)) return {};
  if (reaches_unsynced(plan, transaction.datoms)) {
    return plan.refuse(Reason::kRule, *std::ranges::find_if(plan.rows, is_deleted),
                       "a delete would also change rows of a table that is not synced");
  }
  std::optional<Db> after;
  for (auto& [table, entities] : find_cascaded(plan, transaction.datoms)) {
    VARVE_ASSIGN(const where::Filter* rule, plan.write_rule(table));
    if (rule->verdict().value_or(false)) continue;
    sort_distinct(entities);
    if (!after) after.emplace(plan.stage.db.current()).apply(transaction);
    for (const Db* db : {&plan.stage.db, &std::as_const(*after)}) {
      VARVE_ASSIGN(const bool allowed, all_rows_match(*db, plan.table(table), *rule, entities));
      if (allowed) continue;
      return plan.refuse(Reason::kRule, plan.table(table).name,
                         "a delete would also change rows of this table, which its write rule "
                         "does not allow");
    }
  }
  return {};
}

}  // namespace varve::sync::merging
