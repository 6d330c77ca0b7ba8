#include <fmt/core.h>

#include <algorithm>

#include "model/tuple.h"
#include "tx/stages.h"

namespace varve::tx {
namespace {

// Recomputes one composite attribute for the entities where it may have changed.
class Deriver {
 public:
  Deriver(const Draft& draft, const Attribute& composite, std::vector<Operation>& derived)
      : draft_(draft), composite_(composite), derived_(derived) {}

  Status run();

 private:
  Status find_stale();
  Status find_holders_of_members();
  Status refresh(std::span<const Operation> causes);
  Status check_stated(const Operation& stated, ValueView after) const;
  [[nodiscard]] Result<Value> value_after(EntityId e) const;

  const Draft& draft_;
  const Attribute& composite_;
  std::vector<Operation>& derived_;
  // Why each entity is looked at. Those of the composite itself are what the user stated.
  std::vector<Operation> causes_;
};

Status Deriver::run() {
  VARVE_TRY(find_stale());
  std::ranges::stable_sort(causes_, {}, &Operation::e);
  return for_each_run(
      std::span<const Operation>(causes_),
      [](const Operation& x, const Operation& y) { return x.e == y.e; },
      [&](std::span<const Operation> causes) { return refresh(causes); });
}

Status Deriver::find_stale() {
  for (const Operation& change : draft_.changes) {
    if (std::ranges::count(composite_.tuple_attrs, change.a) == 0) continue;
    causes_.push_back({.e = change.e, .origin = change.origin});
  }
  std::ranges::copy_if(draft_.operations.list, std::back_inserter(causes_),
                       [&](const Operation& stated) { return stated.a == composite_.id; });
  const Attribute* before = draft_.db.schema().attribute(composite_.id);
  const bool starts = !composite_.retired && (before == nullptr || before->retired);
  return starts ? find_holders_of_members() : Status();
}

Status Deriver::find_holders_of_members() {
  const Operation& cause =
      *std::ranges::find(draft_.changes, entity_of(composite_.id), &Operation::e);
  for (const AttrId member : composite_.tuple_attrs) {
    if (draft_.db.schema().attribute(member) == nullptr) continue;
    std::size_t room = draft_.limits.max_transaction_bytes / kDatomBytes;
    VARVE_TRY(draft_.db.scan(index::Range::attribute(member)).for_each([&](const Datom& datom) {
      if (room == 0) return;
      --room;
      causes_.push_back({.e = datom.e, .origin = cause.origin});
    }));
    if (room == 0) return draft_.too_large(cause);
  }
  return {};
}

// Nil if no member has a value.
Result<Value> Deriver::value_after(EntityId e) const {
  std::vector<Value> items;
  for (const AttrId member : composite_.tuple_attrs) {
    const auto changes = draft_.changes_to(e, member);
    if (!changes.empty() && changes.back().action == Action::kAdd) {
      items.push_back(changes.back().v);
      continue;
    }
    // The member may be losing cardinality many now, so some retractions can leave a value.
    items.emplace_back();
    if (!is_allocated(draft_.db, e) || draft_.db.schema().attribute(member) == nullptr) continue;
    VARVE_TRY(draft_.db.scan(index::Range::values(e, member)).for_each([&](const Datom& datom) {
      const auto value_of = [](const Operation& change) { return change.v.view(); };
      if (!std::ranges::binary_search(changes, datom.v, {}, value_of))
        items.back() = Value(datom.v);
    }));
  }
  const std::vector<ValueView> views(items.begin(), items.end());
  return std::ranges::all_of(views, &ValueView::is_nil) ? Value() : make_tuple_value(views);
}

Status Deriver::refresh(std::span<const Operation> causes) {
  const EntityId e = causes.front().e;
  VARVE_ASSIGN(Value before, draft_.stored(e, composite_.id));
  VARVE_ASSIGN(Value after, value_after(e));
  const auto retracts = [&](const Operation& cause) {
    return cause.action == Action::kDrop || (cause.action == Action::kRetract && cause.v == before);
  };
  // A retired composite takes no new values, and keeps none that is out of date.
  if (composite_.retired && (after != before || std::ranges::any_of(causes, retracts))) after = {};
  for (const Operation& cause : causes) {
    if (cause.a == composite_.id) VARVE_TRY(check_stated(cause, after));
  }
  if (after == before) return {};
  const std::uint32_t origin = causes.front().origin;
  if (!before.view().is_nil()) {
    derived_.push_back({e, composite_.id, std::move(before), Action::kRetract, origin});
  }
  if (!after.view().is_nil()) {
    derived_.push_back({e, composite_.id, std::move(after), Action::kAdd, origin});
  }
  return {};
}

// Users may state a composite, to upsert by it, but only as its members make it.
Status Deriver::check_stated(const Operation& stated, ValueView after) const {
  const bool agrees = stated.action == Action::kAdd
                          ? stated.v == after
                          : stated.action != Action::kRetract || stated.v != after;
  if (agrees) return {};
  return draft_.refuse(stated, Code::kConflict,
                       fmt::format(":{} {} cannot be {} {}, whose members make it {}",
                                   composite_.ident, draft_.show(stated.v),
                                   stated.action == Action::kAdd ? "added to" : "retracted from",
                                   draft_.name(stated.e), draft_.show(after)),
                       "change the members, and the composite follows");
}

}  // namespace

std::vector<const Attribute*> composites_of(const Schema& schema) {
  std::vector<const Attribute*> composites;
  for (const Attribute& attribute : schema.attributes()) {
    if (!attribute.tuple_attrs.empty()) composites.push_back(&attribute);
  }
  return composites;
}

Status derive_composites(Draft& draft, const Schema& after) {
  std::vector<Operation> derived;
  for (const Attribute* composite : composites_of(after)) {
    VARVE_TRY(Deriver(draft, *composite, derived).run());
  }
  if (derived.empty()) return {};
  std::ranges::move(derived, std::back_inserter(draft.changes));
  draft.sort_changes();
  return {};
}

}  // namespace varve::tx
