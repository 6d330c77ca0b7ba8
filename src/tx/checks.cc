#include <fmt/core.h>

#include <algorithm>

#include "tx/stages.h"

namespace varve::tx {
namespace {

Status check_size(const Draft& draft, const Operation& culprit, const Attribute& attribute,
                  ValueView v) {
  const Limits& limits = draft.limits;
  const bool by_index =
      attribute.indexed() && limits.max_indexed_value_bytes < limits.max_value_bytes;
  const std::size_t limit = by_index ? limits.max_indexed_value_bytes : limits.max_value_bytes;
  if (v.text_size() <= limit) return {};
  return draft.refuse(
      culprit, Code::kLimit,
      fmt::format(":{} {} has {} bytes, but {} value may have {}", attribute.ident, draft.show(v),
                  v.text_size(), by_index ? "an indexed" : "a", limit),
      by_index ? "raise --max-indexed-value-bytes, or do without the index"
               : "raise --max-value-bytes");
}

Status check_assertion(const Draft& draft, const Operation& change, const Attribute& attribute) {
  if (attribute.retired && draft.attribute(change.a).retired) {
    return draft.refuse(change, Code::kConflict,
                        fmt::format(":{} is retired, and takes no new value such as {}",
                                    attribute.ident, draft.show(change.v)),
                        "set its :db/retired to false first");
  }
  return check_size(draft, change, attribute, change.v);
}

std::unexpected<Error> held_twice(const Draft& draft, const Operation& culprit,
                                  const Attribute& attribute, ValueView v, EntityId first,
                                  EntityId second) {
  const std::string holders =
      draft.name(first) == draft.name(second)
          ? "two new entities"
          : fmt::format("both {} and {}", draft.name(first), draft.name(second));
  return draft.refuse(culprit, Code::kConflict,
                      fmt::format(":{} must be unique, but {} would belong to {}", attribute.ident,
                                  draft.show(v), holders));
}

// The changes to one unique value: its retraction, if any, comes last.
Status check_one_holder(const Draft& draft, std::span<const Operation* const> changes) {
  const Operation& first = *changes.front();
  if (first.action != Action::kAdd) return {};
  const Attribute& attribute = draft.attribute(first.a);
  if (changes.size() > 1) {
    if (changes[1]->action == Action::kRetract) return {};
    return held_twice(draft, *changes[1], attribute, first.v, first.e, changes[1]->e);
  }
  // A tempid became a new entity only because none of its identities had a holder.
  const bool was_tempid = !draft.resolved.empty() && in_partition(first.e, Partition::kUser) &&
                          !is_allocated(draft.db, first.e);
  if (was_tempid && attribute.unique == Uniqueness::kIdentity && attribute.tuple_attrs.empty()) {
    return {};
  }
  VARVE_ASSIGN(const std::optional<EntityId> holder, draft.db.holder(first.a, first.v));
  if (!holder) return {};
  return held_twice(draft, first, attribute, first.v, *holder, first.e);
}

// Calls `check` with each datom of `range` and the one before it, whose entity is at first none.
template <typename Check>
Status check_neighbours(const Db& db, const index::Range& range, const Check& check) {
  EntityId last_e = index::kLeastEntity;
  Value last_v;
  return try_each(db.scan(range), [&](const Datom& datom) -> Status {
    VARVE_TRY(check(Datom{.e = last_e, .v = last_v}, datom));
    last_e = datom.e;
    last_v = Value(datom.v);
    return {};
  });
}

Status check_single_values(const Draft& draft, const Operation& cause, const Db& after,
                           const Attribute& attribute) {
  return check_neighbours(
      after, index::Range::attribute(attribute.id),
      [&](const Datom& last, const Datom& datom) -> Status {
        if (last.e != datom.e) return {};
        return draft.refuse(
            cause, Code::kConflict,
            fmt::format(":{} cannot have cardinality one while {} has {} and {}", attribute.ident,
                        draft.name(datom.e), draft.show(last.v), draft.show(datom.v)),
            "retract all but one value of each entity");
      });
}

Status check_indexed_values(const Draft& draft, const Operation& cause, const Db& after,
                            const Attribute& attribute) {
  return check_neighbours(after, index::Range::between(attribute.id, {}, ValueView::top()),
                          [&](const Datom& last, const Datom& datom) -> Status {
                            if (attribute.unique != Uniqueness::kNone && last.v == datom.v) {
                              return held_twice(draft, cause, attribute, datom.v, last.e, datom.e);
                            }
                            return check_size(draft, cause, attribute, datom.v);
                          });
}

}  // namespace

Status check_changes(const Draft& draft, const Schema& after) {
  std::size_t bytes = 0;
  for (const Operation& change : draft.changes) {
    if (change.action == Action::kAdd) {
      VARVE_TRY(check_assertion(draft, change, *after.attribute(change.a)));
    }
    bytes += kDatomBytes + change.v.view().text_size();
    if (bytes > draft.limits.max_transaction_bytes) return draft.too_large(change);
  }
  return {};
}

Status check_uniqueness(const Draft& draft) {
  std::vector<const Operation*> unique;
  for (const Operation& change : draft.changes) {
    const Attribute* attribute = draft.db.schema().attribute(change.a);
    if (attribute != nullptr && attribute->unique != Uniqueness::kNone) unique.push_back(&change);
  }
  std::ranges::sort(unique, {}, [](const Operation* change) {
    return std::tuple(change->a, change->v.view(), change->action, change->origin, change->e);
  });
  return for_each_run(
      std::span<const Operation* const>(unique),
      [](const Operation* x, const Operation* y) { return x->a == y->a && x->v == y->v; },
      [&](std::span<const Operation* const> changes) { return check_one_holder(draft, changes); });
}

Status check_data_fits_schema(const Draft& draft, const Db& after) {
  const Attribute undefined;
  for (const Operation& change : draft.changes) {
    if (!defines_schema(change.a) || change.action != Action::kAdd) continue;
    const Attribute* now = after.schema().attribute(change.e);
    if (now == nullptr) continue;
    const Attribute* known = draft.db.schema().attribute(change.e);
    const Attribute& before = known != nullptr ? *known : undefined;
    if (change.a == builtin::kCardinality && before.many && !now->many) {
      VARVE_TRY(check_single_values(draft, change, after, *now));
    }
    const bool gains_uniqueness =
        change.a == builtin::kUnique && before.unique == Uniqueness::kNone;
    const bool gains_index = change.a == builtin::kIndex && now->index && !before.indexed();
    if (gains_uniqueness || (gains_index && is_text(now->type))) {
      VARVE_TRY(check_indexed_values(draft, change, after, *now));
    }
  }
  return {};
}

}  // namespace varve::tx
