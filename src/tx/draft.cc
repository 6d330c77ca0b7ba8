#include "tx/draft.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/convert.h"

namespace varve::tx {

bool is_allocated(const Db& db, EntityId e) {
  const std::uint64_t sequence = sequence_of(e);
  if (in_partition(e, Partition::kUser)) {
    return sequence >= kFirstUserSequence && sequence < db.next_entity();
  }
  if (in_partition(e, Partition::kTransaction)) return sequence <= db.basis();
  if (raw(e) < kFirstUserAttribute) return db.schema().attribute(e) != nullptr;
  return raw(e) < db.schema().next_id();
}

Result<Value> Draft::stored(EntityId e, AttrId a) const {
  if (!is_allocated(db, e) || db.schema().attribute(a) == nullptr) return Value();
  VARVE_ASSIGN(std::optional<Value> v, db.value(e, a));
  return std::move(v).value_or(Value());
}

void Draft::sort_changes() {
  const auto key = [](const Operation& change) {
    return std::tuple(change.e, change.a, change.action == Action::kAdd, change.v.view());
  };
  if (!std::ranges::is_sorted(changes, {}, key)) std::ranges::sort(changes, {}, key);
}

std::span<const Operation> Draft::changes_to(EntityId e, AttrId a) const {
  return std::ranges::equal_range(changes, std::pair(e, a), {}, [](const Operation& change) {
    return std::pair(change.e, change.a);
  });
}

bool Draft::retracts(const Datom& stored) const {
  return std::ranges::binary_search(
      changes_to(stored.e, stored.a), std::pair(false, stored.v), {}, [](const Operation& change) {
        return std::pair(change.action == Action::kAdd, change.v.view());
      });
}

std::string Draft::name(EntityId e) const {
  if (e == tx_entity(t)) return "this transaction";
  if (is_allocated(db, e)) {
    const std::string_view ident = db.schema().ident(e);
    return ident.empty() ? fmt::format("entity {}", raw(e)) : fmt::format(":{}", ident);
  }
  if (const auto named = changes_to(e, builtin::kIdent); !named.empty()) return excerpt(named[0].v);
  for (std::size_t i = 0; i < resolved.size(); ++i) {
    const auto& tempid = operations.tempids[i];
    if (tempid && (resolved[i] == e || tempid_at(i) == e)) {
      return "tempid " + excerpt(ValueView::string(*tempid));
    }
  }
  return "a new entity";
}

std::string Draft::show(ValueView v) const {
  return v.type() == ValueType::kRef ? name(v.as_ref()) : excerpt(v);
}

std::unexpected<Error> Draft::refuse(const Operation& culprit, Code code, std::string cause,
                                     std::string remedy) const {
  auto refusal = fail(code, std::move(cause), {}, std::move(remedy));
  if (operations.locate) operations.locate(refusal.error(), culprit.origin);
  return refusal;
}

std::unexpected<Error> Draft::too_large(const Operation& culprit) const {
  return refuse(
      culprit, Code::kLimit,
      fmt::format("the transaction's datoms grow past {} bytes", limits.max_transaction_bytes),
      "split it, or raise --max-transaction-bytes");
}

}  // namespace varve::tx
