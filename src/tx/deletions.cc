#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>

#include "tx/stages.h"

namespace varve::tx {
namespace {

// Follows deleted rows to those that refer to them. Rows wait in a list and each is followed once,
// so a long chain needs no stack and a cycle ends.
class Cascade {
 public:
  explicit Cascade(const Draft& draft) : draft_(draft) {}

  // The retractions that follow, of which some may be among the changes already, or occur twice.
  Result<std::vector<Operation>> run() &&;

 private:
  struct Row {
    EntityId e;
    const Attribute* key;
    std::uint32_t origin;
  };

  void suspect(const Operation& retraction);
  [[nodiscard]] Result<bool> is_deleted(const Row& row) const;
  Status follow(const Row& row, const Attribute& reference);
  Status delete_referrer(EntityId e, const Attribute& reference, const Row& cause);
  Status drop(const Datom& datom, std::uint32_t origin);

  const Draft& draft_;
  std::vector<Row> suspects_;
  std::vector<Operation> drops_;
  absl::flat_hash_set<std::pair<EntityId, AttrId>> followed_;  // rows, with their keys
  absl::flat_hash_set<std::pair<EntityId, AttrId>> dropped_parts_;
  absl::flat_hash_set<std::pair<EntityId, std::string_view>> cascaded_;  // with their namespaces
};

Result<std::vector<Operation>> Cascade::run() && {
  for (const Operation& change : draft_.changes) {
    if (change.action == Action::kRetract) suspect(change);
  }
  while (!suspects_.empty()) {
    const Row row = suspects_.back();
    suspects_.pop_back();
    VARVE_ASSIGN(const bool deleted, is_deleted(row));
    if (!deleted || !followed_.emplace(row.e, row.key->id).second) continue;
    for (const AttrId reference : row.key->referrers) {
      VARVE_TRY(follow(row, draft_.attribute(reference)));
    }
  }
  return std::move(drops_);
}

void Cascade::suspect(const Operation& retraction) {
  const Attribute& column = draft_.attribute(retraction.a);
  if (!column.constrained || !column.row_key) return;
  const Attribute& key = draft_.attribute(*column.row_key);
  if (key.referrers.empty() || std::ranges::count(key.key_parts(), column.id) == 0) return;
  dropped_parts_.emplace(retraction.e, column.id);
  suspects_.push_back({retraction.e, &key, retraction.origin});
}

Result<bool> Cascade::is_deleted(const Row& row) const {
  for (const AttrId part : row.key->key_parts()) {
    const auto changes = draft_.changes_to(row.e, part);
    if (!changes.empty() && changes.back().action == Action::kAdd) return false;
    if (dropped_parts_.contains({row.e, part})) continue;
    VARVE_ASSIGN(const Value stored, draft_.stored(row.e, part));
    if (!stored.view().is_nil()) return false;
  }
  return true;
}

Status Cascade::follow(const Row& row, const Attribute& reference) {
  if (reference.on_delete == OnDelete::kRestrict) return {};
  return try_each(draft_.db.scan(index::Range::referrers(row.e, reference.id)),
                  [&](const Datom& datom) -> Status {
                    if (draft_.retracts(datom)) return {};
                    if (reference.on_delete == OnDelete::kNullify) return drop(datom, row.origin);
                    return delete_referrer(datom.e, reference, row);
                  });
}

Status Cascade::delete_referrer(EntityId e, const Attribute& reference, const Row& cause) {
  const std::string_view table = namespace_of(reference.ident);
  if (!cascaded_.emplace(e, table).second) return {};
  const auto is_column = [&](AttrId a) {
    const Attribute& attribute = draft_.attribute(a);
    return namespace_of(attribute.ident) == table && attribute.tuple_attrs.empty();
  };
  for (const Operation& change : std::ranges::equal_range(draft_.changes, e, {}, &Operation::e)) {
    if (change.action != Action::kAdd || !is_column(change.a)) continue;
    return draft_.refuse(change, Code::kConflict,
                         fmt::format(":{} {} is added to {}, which :{} deletes along with {}",
                                     draft_.attribute(change.a).ident, draft_.show(change.v),
                                     draft_.name(e), reference.ident, draft_.name(cause.e)),
                         "make it refer to another row, or leave it unchanged");
  }
  return try_each(draft_.db.scan(index::Range::entity(e)), [&](const Datom& datom) {
    return is_column(datom.a) ? drop(datom, cause.origin) : Status();
  });
}

Status Cascade::drop(const Datom& datom, std::uint32_t origin) {
  drops_.push_back({datom.e, datom.a, Value(datom.v), Action::kRetract, origin});
  suspect(drops_.back());
  // A fact is met at most twice: by its target and by its row.
  const bool fits = drops_.size() <= 2 * (draft_.limits.max_transaction_bytes / kDatomBytes);
  return fits ? Status() : draft_.too_large(drops_.back());
}

}  // namespace

Status follow_deletions(Draft& draft) {
  if (!draft.db.schema().has_constraints()) return {};
  VARVE_ASSIGN(std::vector<Operation> drops, Cascade(draft).run());
  if (drops.empty()) return {};
  std::ranges::move(drops, std::back_inserter(draft.changes));
  draft.sort_changes();
  const auto repeats = std::ranges::unique(draft.changes, {}, [](const Operation& change) {
    return std::tuple(change.e, change.a, change.v.view());
  });
  draft.changes.erase(repeats.begin(), repeats.end());
  return {};
}

}  // namespace varve::tx
