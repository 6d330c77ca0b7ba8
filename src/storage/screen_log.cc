#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "edn/syntax.h"
#include "model/decimal.h"
#include "model/tuple.h"
#include "storage/salvage.h"
#include "storage/screen.h"

namespace varve::storage {
namespace {

// Far beyond --max-nesting's default, and within any thread's stack.
constexpr std::size_t kMaxTupleDepth = 4096;

// Whether the value is stored as Varve itself would store it.
bool is_well_formed(ValueView value) {
  switch (value.type()) {
    case ValueType::kUuid:
      return value.text().size() == edn::kUuidBytes;
    case ValueType::kBigint:
    case ValueType::kBigdec:
      return Decimal::is_canonical(value);
    case ValueType::kTuple:
      return is_tuple_of(value, is_well_formed, kMaxTupleDepth);
    default:
      return value.type() < ValueType::kTop;
  }
}

bool fits(const Datom& datom, const Schema& schema) {
  const Attribute* attribute = schema.attribute(datom.a);
  const bool typed = attribute != nullptr ? attribute->type == datom.v.type() : is_hidden(datom.a);
  return typed && !datom.v.is_nil() && is_well_formed(datom.v);
}

// Whether following references from key to key always comes to an end.
bool references_end(const Schema& schema) {
  std::set<AttrId> unproven;
  for (const Attribute& attribute : schema.attributes()) {
    if (attribute.refers_to) unproven.insert(attribute.id);
  }
  const auto is_proven = [&](AttrId a) {
    const Attribute* key = schema.attribute(schema.attribute(a)->refers_to.value_or(a));
    return std::ranges::none_of(key->key_parts(),
                                [&](AttrId part) { return unproven.contains(part); });
  };
  while (true) {
    const auto proven = std::ranges::find_if(unproven, is_proven);
    if (proven == unproven.end()) return unproven.empty();
    unproven.erase(proven);
  }
}

}  // namespace

Status LogScreen::add(const Transaction& transaction) {
  const auto refuse = [&](std::string_view what) {
    return fail(Code::kDamaged, fmt::format("transaction {} {}", transaction.t, what));
  };
  if (transaction.instant < instant_) return refuse("is dated before the last");
  if (transaction.next_entity < next_entity_ || transaction.next_entity > kMaxSequence) {
    return refuse("would give out entity ids again");
  }
  instant_ = transaction.instant;
  next_entity_ = transaction.next_entity;

  const Datoms& datoms = transaction.datoms;
  // Attributes get consecutive ids, and a schema takes memory by its greatest.
  const std::uint64_t id_limit = schema_.next_id() + datoms.size();
  for (std::size_t row = 0; row < datoms.size(); ++row) {
    if (t_of(datoms.stamp[row]) != transaction.t) return refuse("has another's datom");
    if (in_partition(datoms.e[row], Partition::kSchema) && raw(datoms.e[row]) >= id_limit) {
      return refuse("has an attribute id that was never given out");
    }
    if (transaction.t > 0 && datoms.a[row] == builtin::kValueType &&
        schema_.attribute(datoms.e[row]) != nullptr) {
      return refuse("changes an attribute's type");
    }
  }
  if (std::ranges::any_of(datoms.a, defines_schema)) {
    schema_.apply(datoms);
    if (!references_end(schema_)) return refuse("makes a key of itself");
  }
  for (std::size_t row = 0; row < datoms.size(); ++row) {
    if (!fits(datoms[row], schema_)) return refuse("has a value that its attribute cannot hold");
  }
  return {};
}

Status screen_state(const Db& db) {
  bool sound = db.next_entity() <= kMaxSequence && references_end(db.schema());
  VARVE_TRY(for_each_stated(
      db, 0, db.basis(), [&](const Datom& datom) { sound = sound && fits(datom, db.schema()); }));
  return sound ? Status() : fail(Code::kDamaged, "the indexes do not fit their own schema");
}

}  // namespace varve::storage
