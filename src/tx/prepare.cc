#include "tx/prepare.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/sync_attributes.h"
#include "model/token_attribute.h"
#include "tx/forms.h"
#include "tx/numbered.h"
#include "tx/stages.h"

namespace varve::tx {
namespace {

// How far a stated :db/txInstant may be ahead of our clock. No later transaction can be dated
// before it, so a wrong year would stop the database's clock for good.
constexpr Millis kMaxClockSkew = 60'000;

// Null if a transaction may make the change.
const char* why_unwritable(const Draft& draft, const Operation& change) {
  if (raw(change.e) < kFirstUserAttribute) return "built-in attributes never change";
  if (change.a == builtin::kToken) return "only the server says who made a transaction";
  if (change.e == tx_entity(draft.t)) return nullptr;
  if (change.a == builtin::kTxInstant) return "only a transaction sets its own instant";
  // They are trusted on a transaction without a token, so no later one may touch them.
  const bool names_author = change.a == builtin::kUser || change.a == builtin::kDevice;
  if (names_author && in_partition(change.e, Partition::kTransaction)) {
    return "no transaction changes who made another";
  }
  return nullptr;
}

Status check_writable(const Draft& draft) {
  for (const Operation& change : draft.changes) {
    const char* const reason = why_unwritable(draft, change);
    if (reason == nullptr) continue;
    return draft.refuse(change, Code::kInvalid,
                        fmt::format(":{} {} cannot be {} {}: {}", draft.attribute(change.a).ident,
                                    draft.show(change.v),
                                    change.action == Action::kAdd ? "added to" : "retracted from",
                                    draft.name(change.e), reason));
  }
  return {};
}

// Takes a stated instant out of the changes, since its datom goes last.
Result<Millis> take_instant(Draft& draft, Millis now) {
  const Millis previous = draft.db.instant();
  const auto stated = std::ranges::find(draft.changes, builtin::kTxInstant, &Operation::a);
  if (stated == draft.changes.end()) return std::max(now, previous);
  const Millis instant = stated->v.view().word();
  if (instant < previous) {
    return draft.refuse(
        *stated, Code::kConflict,
        fmt::format(":db/txInstant {} is before the last transaction's, {}", draft.show(stated->v),
                    draft.show(ValueView::instant(previous))),
        "keep the date in an attribute of your own");
  }
  if (instant > std::max(now + kMaxClockSkew, previous)) {
    return draft.refuse(*stated, Code::kConflict,
                        fmt::format(":db/txInstant {} is in the future", draft.show(stated->v)),
                        "keep the date in an attribute of your own");
  }
  draft.changes.erase(stated);
  return instant;
}

void append_changes(const Draft& draft, Datoms& datoms) {
  datoms.reserve(datoms.size() + draft.changes.size() + 2);  // its instant and author
  for (const Operation& change : draft.changes) {
    datoms.push_back({change.e, change.a, change.v, draft.t, change.action == Action::kAdd});
  }
}

// Runs the stages. The result is whole but for its :db/txInstant datom.
Result<Transaction> run_stages(Draft& draft, Millis now, Check& reached) {
  const auto checked = [&](Check check, Status status) {
    if (!status) reached = check;
    return status;
  };
  reached = Check::kOther;
  VARVE_TRY(resolve_tempids(draft));
  VARVE_TRY(net_changes(draft));
  VARVE_TRY(checked(Check::kReferences, follow_deletions(draft)));
  VARVE_TRY(check_writable(draft));
  VARVE_ASSIGN(const Millis instant, take_instant(draft, now));
  VARVE_ASSIGN(const std::optional<Schema> revised, revise_schema(draft));
  const Schema& schema = revised ? *revised : draft.db.schema();
  VARVE_TRY(derive_composites(draft, schema));
  VARVE_TRY(check_changes(draft, schema));
  VARVE_TRY(checked(Check::kUniqueness, check_uniqueness(draft)));
  VARVE_TRY(checked(Check::kReferences, check_constraints(draft, schema)));
  Transaction transaction{.t = draft.t, .instant = instant, .next_entity = draft.next_entity};
  append_changes(draft, transaction.datoms);
  // At creation there is no data for the schema to fit.
  if (revised && draft.t > 0) {
    Db after = draft.db;
    after.apply(transaction);
    VARVE_TRY(check_data_fits_schema(draft, after));
    VARVE_TRY(check_data_fits_constraints(draft, after));
  }
  return transaction;
}

Tempids take_tempids(Draft& draft) {
  Tempids tempids;
  for (std::size_t i = 0; i < draft.resolved.size(); ++i) {
    std::optional<std::string>& name = draft.operations.tempids[i];
    if (name && !is_tempid(draft.resolved[i])) {
      tempids.emplace_back(*std::move(name), draft.resolved[i]);
    }
  }
  return tempids;
}

Result<Prepared> complete(Draft& draft, Millis now, Check& reached) {
  VARVE_ASSIGN(Transaction transaction, run_stages(draft, now, reached));
  transaction.datoms.push_back(
      {tx_entity(draft.t), builtin::kTxInstant, ValueView::instant(transaction.instant), draft.t});
  return Prepared{std::move(transaction), take_tempids(draft)};
}

Transaction describe_built_ins() {
  Transaction transaction;
  const Schema schema;
  for (const Attribute& attribute : schema.attributes()) {
    const auto state = [&](AttrId a, ValueView v) {
      transaction.datoms.push_back({entity_of(attribute.id), a, v});
    };
    state(builtin::kIdent, ValueView::keyword(attribute.ident));
    state(builtin::kValueType,
          ValueView::keyword(fmt::format("db.type/{}", type_name(attribute.type))));
    state(builtin::kCardinality,
          ValueView::keyword(attribute.many ? "db.cardinality/many" : "db.cardinality/one"));
    if (attribute.unique != Uniqueness::kNone) {
      const bool identity = attribute.unique == Uniqueness::kIdentity;
      state(builtin::kUnique,
            ValueView::keyword(identity ? "db.unique/identity" : "db.unique/value"));
    }
    if (attribute.index) state(builtin::kIndex, ValueView::boolean(true));
  }
  return transaction;
}

}  // namespace

Result<Prepared> prepare(const Db& db, Operations operations, Millis now, const Limits& limits) {
  Draft draft{db, limits, db.basis() + 1, std::move(operations)};
  Check reached = Check::kOther;
  return complete(draft, now, reached);
}

Result<Prepared> prepare_numbered(const Db& db, Operations operations, std::uint64_t next_entity,
                                  Millis now, const Limits& limits, Check& reached) {
  VARVE_CHECK(operations.tempids.empty() && next_entity >= db.next_entity());
  Draft draft{db, limits, db.basis() + 1, std::move(operations)};
  draft.next_entity = next_entity;
  return complete(draft, now, reached);
}

Result<Prepared> prepare(const Db& db, const edn::Form& forms, Millis now, const Limits& limits) {
  VARVE_ASSIGN(ReadForms read, read_forms(db, forms, limits));
  Result<Prepared> prepared = prepare(db, std::move(read.operations), now, limits);
  if (prepared && read.names_transaction) {
    prepared->tempids.emplace_back(kTransactionTempid, tx_entity(prepared->transaction.t));
  }
  return prepared;
}

Result<Transaction> genesis(const edn::Form& schema, const Limits& limits) {
  Transaction transaction = describe_built_ins();
  Db db;
  db.apply(transaction);
  VARVE_ASSIGN(Operations operations, read_first_schema(db, schema, limits));
  Draft draft{db, limits, 0, std::move(operations)};
  Check reached = Check::kOther;
  VARVE_ASSIGN(const Transaction own, run_stages(draft, 0, reached));
  transaction.datoms.append(own.datoms, 0, own.datoms.size());
  return transaction;
}

}  // namespace varve::tx
