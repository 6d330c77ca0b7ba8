#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>

#include "tx/stages.h"

namespace varve::tx {
namespace {

using index::Range;

// The operations on one attribute of one entity, by value and then by action.
using Group = std::span<Operation>;

// Adds a kDrop for each stored fact in `range`. What becomes of foreign keys that refer to an
// entity is left to their :varve/onDelete.
Status drop_range(Draft& draft, const Range& range, const Operation& cause, std::size_t most) {
  std::vector<Operation>& list = draft.operations.list;
  return try_each(draft.db.scan(range), [&](const Datom& datom) -> Status {
    if (range.order == index::Order::kVaet && draft.attribute(datom.a).refers_to) return {};
    list.push_back({datom.e, datom.a, Value(datom.v), Action::kDrop, cause.origin});
    return list.size() <= most ? Status() : draft.too_large(cause);
  });
}

// Replaces each kRetractEntity and kRetractAll with drops of the facts that it covers. Components
// are queued behind it, so a long chain or a cycle of them needs no stack.
Status expand_retractions(Draft& draft) {
  std::vector<Operation>& list = draft.operations.list;
  const auto is_wide = [](const Operation& operation) {
    return operation.action == Action::kRetractEntity || operation.action == Action::kRetractAll;
  };
  std::vector<Operation> queue;
  std::ranges::copy_if(list, std::back_inserter(queue), is_wide);
  if (queue.empty()) return {};
  std::erase_if(list, is_wide);
  // A fact is met at most three times: by its attribute, its entity and its target.
  const std::size_t most = 4 * list.size() + 3 * (draft.limits.max_transaction_bytes / kDatomBytes);
  absl::flat_hash_set<std::pair<EntityId, AttrId>> done;
  while (!queue.empty()) {
    const Operation next = std::move(queue.back());
    queue.pop_back();
    const bool whole = next.action == Action::kRetractEntity;
    if (!done.emplace(next.e, whole ? AttrId{} : next.a).second) continue;
    if (!whole) {
      VARVE_TRY(drop_range(draft, Range::values(next.e, next.a), next, most));
      continue;
    }
    const std::size_t first = list.size();
    VARVE_TRY(drop_range(draft, Range::entity(next.e), next, most));
    for (const Operation& own : std::span(list).subspan(first)) {
      if (!draft.attribute(own.a).component) continue;
      queue.push_back({own.v.view().as_ref(), {}, {}, Action::kRetractEntity, next.origin});
    }
    VARVE_TRY(drop_range(draft, Range::referrers(next.e), next, most));
  }
  return {};
}

// Of the operations on one fact, the one that decides its fate; null if none does.
Result<Operation*> verdict(const Draft& draft, Group same_fact) {
  Operation* winner = nullptr;
  for (Operation& operation : same_fact) {
    if (operation.action == Action::kExpect) continue;
    if (winner == nullptr) winner = &operation;
    if (winner->action == Action::kAdd && operation.action == Action::kRetract) {
      return draft.refuse(operation, Code::kConflict,
                          fmt::format(":{} {} is both added to and retracted from {}",
                                      draft.attribute(operation.a).ident, draft.show(operation.v),
                                      draft.name(operation.e)));
    }
  }
  return winner;
}

bool same_value(const Operation& x, const Operation& y) { return x.v == y.v; }

void record(Draft& draft, Operation& operation) {
  if (operation.action == Action::kDrop) operation.action = Action::kRetract;
  draft.changes.push_back(std::move(operation));
}

Result<bool> is_stored(const Draft& draft, const Operation& operation) {
  if (!is_allocated(draft.db, operation.e)) return false;
  index::Cursor cursor = draft.db.scan(Range::fact(operation.e, operation.a, operation.v));
  VARVE_ASSIGN(const index::Slice slice, cursor.next());
  return !slice.empty();
}

// Each value is looked up by itself, since the entity may have millions of others.
Status net_many(Draft& draft, Group group) {
  return for_each_run(group, same_value, [&](Group same_fact) -> Status {
    VARVE_ASSIGN(Operation* const winner, verdict(draft, same_fact));
    if (winner == nullptr) return {};
    const bool dropped = same_fact.back().action == Action::kDrop;
    VARVE_ASSIGN(const bool stored, dropped ? Result<bool>(true) : is_stored(draft, *winner));
    if (stored != (winner->action == Action::kAdd)) record(draft, *winner);
    return {};
  });
}

Status check_expectations(const Draft& draft, Group group, ValueView stored) {
  for (const Operation& operation : group) {
    if (operation.action != Action::kExpect || operation.v == stored) continue;
    return draft.refuse(
        operation, Code::kConflict,
        fmt::format("cas failed: :{} of {} is {}, not {}", draft.attribute(operation.a).ident,
                    draft.name(operation.e), draft.show(stored), draft.show(operation.v)),
        "read it again, then retry");
  }
  return {};
}

std::unexpected<Error> two_values(const Draft& draft, const Operation& x, const Operation& y) {
  return draft.refuse(
      x.origin > y.origin ? x : y, Code::kConflict,
      fmt::format(":{} has cardinality one, but {} is given both {} and {}",
                  draft.attribute(x.a).ident, draft.name(x.e), draft.show(x.v), draft.show(y.v)));
}

Status net_one(Draft& draft, Group group) {
  VARVE_ASSIGN(Value stored, draft.stored(group.front().e, group.front().a));
  VARVE_TRY(check_expectations(draft, group, stored));
  Operation* added = nullptr;
  Operation* retracted = nullptr;
  VARVE_TRY(for_each_run(group, same_value, [&](Group same_fact) -> Status {
    VARVE_ASSIGN(Operation* const winner, verdict(draft, same_fact));
    if (winner == nullptr) return {};
    if (winner->action == Action::kAdd) {
      if (added != nullptr) return two_values(draft, *added, *winner);
      added = winner;
    } else if (winner->v == stored) {
      retracted = winner;
    }
    return {};
  }));
  if (added == nullptr) {
    if (retracted != nullptr) record(draft, *retracted);
  } else if (added->v != stored) {
    if (!stored.view().is_nil()) {
      draft.changes.push_back(
          {added->e, added->a, std::move(stored), Action::kRetract, added->origin});
    }
    record(draft, *added);
  }
  return {};
}

Status check_composite_expectations(const Draft& draft, Group group) {
  VARVE_ASSIGN(const Value stored, draft.stored(group.front().e, group.front().a));
  return check_expectations(draft, group, stored);
}

}  // namespace

Status net_changes(Draft& draft) {
  VARVE_TRY(expand_retractions(draft));
  std::vector<Operation>& list = draft.operations.list;
  std::ranges::sort(list, {}, [](const Operation& operation) {
    return std::tuple(operation.e, operation.a, operation.v.view(), operation.action,
                      operation.origin);
  });
  draft.changes.reserve(list.size());
  const auto same_slot = [](const Operation& x, const Operation& y) {
    return x.e == y.e && x.a == y.a;
  };
  VARVE_TRY(for_each_run(Group(list), same_slot, [&](Group group) {
    const Attribute& attribute = draft.attribute(group.front().a);
    if (!attribute.tuple_attrs.empty()) return check_composite_expectations(draft, group);
    return attribute.many ? net_many(draft, group) : net_one(draft, group);
  }));
  std::erase_if(list, [&](const Operation& operation) {
    return draft.attribute(operation.a).tuple_attrs.empty();
  });
  draft.sort_changes();
  return {};
}

}  // namespace varve::tx
