#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "db/entity_scan.h"
#include "tx/stages.h"

namespace varve::tx {
namespace {

// How many entities are checked against an index at a time.
constexpr std::size_t kChunkEntities = 1 << 18;

// Whether each of `entities`, which are sorted and distinct, has a value of `a`.
Result<std::vector<bool>> which_have(const Db& db, AttrId a, std::span<const EntityId> entities) {
  std::vector<bool> holds(entities.size());
  VARVE_TRY(scan_values(db, a, entities, [&](std::size_t place, ValueView /*value*/) {
    holds[place] = true;
    return Status();
  }));
  return holds;
}

// For messages: an entity by its key, new or old, if it has one.
std::string name_row(const Draft& draft, const Schema& schema, EntityId e,
                     std::optional<AttrId> key) {
  if (!key) return draft.name(e);
  const auto changes = draft.changes_to(e, *key);
  const Value value = changes.empty() ? draft.stored(e, *key).value_or(Value()) : changes.back().v;
  if (value.view().is_nil()) return draft.name(e);
  return fmt::format("[:{} {}]", schema.attribute(*key)->ident, draft.show(value));
}

// Judges a transaction's changes by the constraints that hold after it.
class ConstraintCheck {
 public:
  ConstraintCheck(const Draft& draft, const Schema& schema) : draft_(draft), schema_(schema) {}

  Status run();

 private:
  using Changes = std::span<const Operation>;

  Status check_entity(Changes own);
  [[nodiscard]] Status check_new_row(Changes own, const Operation& cause,
                                     const Attribute& key) const;
  [[nodiscard]] Status check_deleted_row(const Operation& cause, const Attribute& key) const;
  [[nodiscard]] Status check_still_filled(Changes own, const Operation& cause,
                                          const Attribute& column) const;
  [[nodiscard]] Status check_targets(AttrId key, std::span<const EntityId> targets) const;
  // `own` are the changes to `e`.
  [[nodiscard]] Result<bool> has_after(Changes own, EntityId e, AttrId a) const;
  [[nodiscard]] std::unexpected<Error> missing(const Operation& cause,
                                               const Attribute& column) const;

  const Draft& draft_;
  const Schema& schema_;
  std::map<AttrId, std::vector<EntityId>> targets_;  // of new refs, by the key that they must have
};

Status ConstraintCheck::run() {
  VARVE_TRY(for_each_run(
      Changes(draft_.changes), [](const Operation& x, const Operation& y) { return x.e == y.e; },
      [&](Changes own) { return check_entity(own); }));
  for (auto& [key, targets] : targets_) {
    sort_distinct(targets);
    VARVE_TRY(check_targets(key, targets));
  }
  return {};
}

Status ConstraintCheck::check_entity(Changes own) {
  for (std::size_t i = 0; i < own.size(); ++i) {
    const Operation& change = own[i];
    const Attribute& column = *schema_.attribute(change.a);
    if (!column.constrained) continue;
    if (change.action == Action::kAdd) {
      if (column.refers_to) targets_[*column.refers_to].push_back(change.v.view().as_ref());
      const bool replaces = i > 0 && own[i - 1].a == change.a;
      if (column.key && !replaces) VARVE_TRY(check_new_row(own, change, column));
    } else if (i + 1 == own.size() || own[i + 1].a != change.a) {  // nothing is added in its place
      VARVE_TRY(column.key ? check_deleted_row(change, column)
                           : check_still_filled(own, change, column));
    }
  }
  return {};
}

Status ConstraintCheck::check_new_row(Changes own, const Operation& cause,
                                      const Attribute& key) const {
  for (const AttrId column : key.required_columns) {
    VARVE_ASSIGN(const bool filled, has_after(own, cause.e, column));
    if (!filled) return missing(cause, *schema_.attribute(column));
  }
  return {};
}

Status ConstraintCheck::check_still_filled(Changes own, const Operation& cause,
                                           const Attribute& column) const {
  if (!column.required || !column.row_key) return {};
  VARVE_ASSIGN(const bool is_row, has_after(own, cause.e, *column.row_key));
  VARVE_ASSIGN(const bool filled, is_row ? has_after(own, cause.e, column.id) : true);
  return filled ? Status() : missing(cause, column);
}

Status ConstraintCheck::check_deleted_row(const Operation& cause, const Attribute& key) const {
  for (const AttrId a : key.referrers) {
    VARVE_TRY(try_each(
        draft_.db.scan(index::Range::referrers(cause.e, a)), [&](const Datom& datom) -> Status {
          if (draft_.retracts(datom)) return {};
          const Attribute& reference = *schema_.attribute(a);
          return draft_.refuse(
              cause, Code::kConflict,
              fmt::format("{} cannot be deleted while :{} of {} refers to it",
                          name_row(draft_, schema_, cause.e, key.id), reference.ident,
                          name_row(draft_, schema_, datom.e, reference.row_key)),
              "delete or change what refers to it, or set :varve/onDelete on that attribute");
        }));
  }
  return {};
}

Status ConstraintCheck::check_targets(AttrId key, std::span<const EntityId> targets) const {
  VARVE_ASSIGN(const std::vector<bool> stored, which_have(draft_.db, key, targets));
  for (std::size_t place = 0; place < targets.size(); ++place) {
    const Changes changes = draft_.changes_to(targets[place], key);
    if (changes.empty() ? stored[place] : changes.back().action == Action::kAdd) continue;
    const Operation& culprit = *std::ranges::find_if(draft_.changes, [&](const Operation& change) {
      return change.action == Action::kAdd && change.v == ValueView::ref(targets[place]) &&
             schema_.attribute(change.a)->refers_to == key;
    });
    const std::string_view ident = schema_.attribute(key)->ident;
    return draft_.refuse(culprit, Code::kConflict,
                         fmt::format(":{} must refer to a row of {}, but {} would have no :{}",
                                     schema_.attribute(culprit.a)->ident, namespace_of(ident),
                                     draft_.show(culprit.v), ident));
  }
  return {};
}

Result<bool> ConstraintCheck::has_after(Changes own, EntityId e, AttrId a) const {
  const Changes changes = std::ranges::equal_range(own, a, {}, &Operation::a);
  if (!changes.empty() && changes.back().action == Action::kAdd) return true;
  if (!is_allocated(draft_.db, e)) return false;
  index::Cursor cursor = draft_.db.scan(index::Range::values(e, a));
  for (std::size_t stored = 0; stored <= changes.size();) {
    VARVE_ASSIGN(const index::Slice slice, cursor.next());
    if (slice.empty()) return false;
    stored += slice.size();
  }
  return true;
}

std::unexpected<Error> ConstraintCheck::missing(const Operation& cause,
                                                const Attribute& column) const {
  return draft_.refuse(cause, Code::kConflict,
                       fmt::format(":{} is required, but {} would have none", column.ident,
                                   name_row(draft_, schema_, cause.e, column.row_key)),
                       "give it a value");
}

// One of the entities that `pick` finds in the datoms of `a`, which has no value of `needed`.
template <typename Pick>
Result<std::optional<EntityId>> find_lacking(const Db& db, AttrId a, const Pick& pick,
                                             AttrId needed) {
  std::optional<EntityId> lacking;
  Status scanned =
      scan_chunks(db.scan(index::Range::attribute(a)), kChunkEntities, pick,
                  [&](std::vector<EntityId>& entities) -> Status {
                    sort_distinct(entities);
                    VARVE_ASSIGN(const std::vector<bool> holds, which_have(db, needed, entities));
                    const auto gap = std::ranges::find(holds, false);
                    if (gap == holds.end()) return {};
                    lacking = entities[static_cast<std::size_t>(gap - holds.begin())];
                    return fail(Code::kCancelled, "found");
                  });
  if (!lacking) VARVE_TRY(std::move(scanned));
  return lacking;
}

Status check_all_filled(const Draft& draft, const Operation& cause, const Db& after,
                        const Attribute& column, AttrId key) {
  VARVE_ASSIGN(const auto row, find_lacking(after, key, subject_of, column.id));
  if (!row) return {};
  return draft.refuse(cause, Code::kConflict,
                      fmt::format(":{} cannot be required while {} has none", column.ident,
                                  name_row(draft, after.schema(), *row, key)),
                      "give every row a value first");
}

Status check_all_targets(const Draft& draft, const Operation& cause, const Db& after,
                         const Attribute& column, AttrId key) {
  const auto target_of = [](const Datom& datom) { return datom.v.as_ref(); };
  VARVE_ASSIGN(const auto target, find_lacking(after, column.id, target_of, key));
  if (!target) return {};
  return draft.refuse(
      cause, Code::kConflict,
      fmt::format(":{} cannot refer to :{} while it holds {}, which has none", column.ident,
                  after.schema().attribute(key)->ident, draft.name(*target)),
      "retract or correct such refs first");
}

}  // namespace

Status check_constraints(const Draft& draft, const Schema& after) {
  return after.has_constraints() ? ConstraintCheck(draft, after).run() : Status();
}

Status check_data_fits_constraints(const Draft& draft, const Db& after) {
  for (const Operation& change : draft.changes) {
    if (!defines_schema(change.a) || change.action != Action::kAdd) continue;
    const Attribute* now = after.schema().attribute(change.e);
    if (now == nullptr) continue;
    const Attribute* before = draft.db.schema().attribute(change.e);
    const bool changes_table =
        change.a == builtin::kIdent && before != nullptr && before->row_key != now->row_key;
    if (now->required && now->row_key && (change.a == builtin::kRequired || changes_table)) {
      VARVE_TRY(check_all_filled(draft, change, after, *now, *now->row_key));
    }
    if (change.a == builtin::kRefersTo && now->refers_to) {
      VARVE_TRY(check_all_targets(draft, change, after, *now, *now->refers_to));
    }
  }
  return {};
}

}  // namespace varve::tx
