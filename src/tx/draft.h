#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "db/db.h"
#include "tx/operations.h"

namespace varve::tx {

// What a datom counts towards Limits::max_transaction_bytes, besides its text.
inline constexpr std::size_t kDatomBytes = 24;

// Whether `db` has given out the id, though it may have no facts about it now.
bool is_allocated(const Db& db, EntityId e);

// A transaction on its way through the stages, each of which fills in or checks a part.
struct Draft {
  const Db& db;  // before the transaction
  const Limits& limits;
  T t = 0;
  Operations operations;

  // From resolve_tempids: each tempid's entity, or the tempid itself if no operation has it.
  std::vector<EntityId> resolved;
  std::uint64_t next_entity = db.next_entity();

  // From net_changes: each kAdd or kRetract, and each a change. In the order of sort_changes.
  std::vector<Operation> changes;

  [[nodiscard]] const Attribute& attribute(AttrId a) const { return *db.schema().attribute(a); }
  // The value of a cardinality-one attribute before the transaction; nil if it had none.
  [[nodiscard]] Result<Value> stored(EntityId e, AttrId a) const;
  // By entity and attribute; then retractions first; then by value.
  void sort_changes();
  // The changes to `a` on `e`.
  [[nodiscard]] std::span<const Operation> changes_to(EntityId e, AttrId a) const;
  // Whether the changes retract a stored fact.
  [[nodiscard]] bool retracts(const Datom& stored) const;

  // For messages: an ident, a tempid or an id, and a value as EDN.
  [[nodiscard]] std::string name(EntityId e) const;
  [[nodiscard]] std::string show(ValueView v) const;
  // An error that also tells where `culprit` came from.
  [[nodiscard]] std::unexpected<Error> refuse(const Operation& culprit, Code code,
                                              std::string cause, std::string remedy = {}) const;
  [[nodiscard]] std::unexpected<Error> too_large(const Operation& culprit) const;
};

// Calls `visit` with each longest run of `items` that `same` ties to the run's first, until it
// fails.
template <typename Item, typename Same, typename Visit>
Status for_each_run(std::span<Item> items, const Same& same, const Visit& visit) {
  while (!items.empty()) {
    std::size_t size = 1;
    while (size < items.size() && same(items.front(), items[size])) ++size;
    VARVE_TRY(visit(items.first(size)));
    items = items.subspan(size);
  }
  return {};
}

// Calls `visit(const Datom&)` with each of the cursor's datoms, until it fails.
template <typename Visit>
Status try_each(index::Cursor cursor, const Visit& visit) {
  while (true) {
    VARVE_ASSIGN(const index::Slice slice, cursor.next());
    if (slice.empty()) return {};
    for (std::size_t row = slice.begin; row < slice.end; ++row) {
      VARVE_TRY(visit((*slice.rows)[row]));
    }
  }
}

}  // namespace varve::tx
