#include "model/schema.h"

#include <algorithm>

#include "model/tuple.h"

namespace varve {
namespace {

constexpr std::string_view kTypePrefix = "db.type/";

std::vector<Attribute> built_in_attributes() {
  using enum ValueType;
  using namespace builtin;
  return {
      {.id = kIdent, .ident = "db/ident", .type = kKeyword, .unique = Uniqueness::kIdentity},
      {.id = kValueType, .ident = "db/valueType", .type = kKeyword},
      {.id = kCardinality, .ident = "db/cardinality", .type = kKeyword},
      {.id = kUnique, .ident = "db/unique", .type = kKeyword},
      {.id = kIsComponent, .ident = "db/isComponent", .type = kBoolean},
      {.id = kIndex, .ident = "db/index", .type = kBoolean},
      {.id = kNoHistory, .ident = "db/noHistory", .type = kBoolean},
      {.id = kTupleAttrs, .ident = "db/tupleAttrs", .type = kTuple},
      {.id = kTxInstant, .ident = "db/txInstant", .type = kInstant, .index = true},
      {.id = kDoc, .ident = "db/doc", .type = kString},
      {.id = kRetired, .ident = "db/retired", .type = kBoolean},
  };
}

}  // namespace

std::size_t Schema::TextHash::operator()(std::string_view text) const {
  return hash_value(ValueView::keyword(text));
}

Schema::Schema() {
  for (Attribute& attribute : built_in_attributes()) {
    const EntityId e = entity_of(attribute.id);
    idents_[e] = attribute.ident;
    entities_[attribute.ident] = e;
    define(e) = std::move(attribute);
  }
}

void Schema::apply(const Datoms& datoms) {
  for (std::size_t row = 0; row < datoms.size(); ++row) {
    if (!defines_schema(datoms.a[row]) || !in_partition(datoms.e[row], Partition::kSchema))
      continue;
    next_id_ = std::max(next_id_, raw(datoms.e[row]) + 1);
    if (datoms.a[row] == builtin::kValueType && is_added(datoms.stamp[row])) define(datoms.e[row]);
  }
  // Retractions first, so that a replaced property ends with its new value.
  for (const bool added : {false, true}) {
    for (const bool idents : {true, false}) {
      for (std::size_t row = 0; row < datoms.size(); ++row) {
        const Datom datom = datoms[row];
        if (datom.added != added || (datom.a == builtin::kIdent) != idents) continue;
        idents ? apply_ident(datom) : apply_property(datom);
      }
    }
  }
}

const Attribute* Schema::attribute(std::string_view ident) const {
  const std::optional<EntityId> e = entity(ident);
  return e ? attribute(*e) : nullptr;
}

std::optional<EntityId> Schema::entity(std::string_view ident) const {
  const auto found = entities_.find(ident);
  if (found == entities_.end()) return std::nullopt;
  // An entity that has lost its ident outright keeps none of its former ones.
  const bool named = attribute(found->second) != nullptr || idents_.contains(found->second);
  return named ? std::optional(found->second) : std::nullopt;
}

std::string_view Schema::ident(EntityId e) const {
  const auto found = idents_.find(e);
  return found == idents_.end() ? std::string_view() : found->second;
}

bool Schema::in_avet(AttrId a) const {
  const Attribute* known = attribute(a);
  return known != nullptr ? known->indexed() : a == builtin::kRequestKey;
}

Attribute& Schema::define(EntityId e) {
  if (attribute(e) == nullptr) {
    const auto id = static_cast<AttrId>(e);
    const auto place =
        attributes_.insert(std::ranges::lower_bound(attributes_, id, {}, &Attribute::id),
                           {.id = id, .ident = std::string(ident(e))});
    slots_.resize(std::max<std::size_t>(slots_.size(), raw(e) + 1));
    for (auto moved = place; moved != attributes_.end(); ++moved) {
      slots_[raw(moved->id)] = static_cast<std::uint32_t>(moved - attributes_.begin() + 1);
    }
  }
  return attributes_[slots_[raw(e)] - 1];
}

void Schema::apply_ident(const Datom& datom) {
  if (!datom.added) {
    idents_.erase(datom.e);
    return;
  }
  const std::string& name = idents_[datom.e] = datom.v.text();
  entities_[name] = datom.e;
  if (attribute(datom.e) != nullptr) define(datom.e).ident = name;
}

void Schema::apply_property(const Datom& datom) {
  if (!defines_schema(datom.a) || attribute(datom.e) == nullptr) return;
  Attribute& attribute = define(datom.e);
  const bool set = datom.added && datom.v == ValueView::boolean(true);
  const std::string_view name = datom.added && is_text(datom.v.type()) ? datom.v.text() : "";
  switch (raw(datom.a)) {
    case raw(builtin::kValueType):
      if (name.starts_with(kTypePrefix)) {
        attribute.type = type_named(name.substr(kTypePrefix.size())).value_or(ValueType::kNil);
      }
      break;
    case raw(builtin::kCardinality):
      attribute.many = name == "db.cardinality/many";
      break;
    case raw(builtin::kUnique):
      attribute.unique = name == "db.unique/identity" ? Uniqueness::kIdentity
                         : name == "db.unique/value"  ? Uniqueness::kValue
                                                      : Uniqueness::kNone;
      break;
    case raw(builtin::kIsComponent):
      attribute.component = set;
      break;
    case raw(builtin::kIndex):
      attribute.index = set;
      break;
    case raw(builtin::kNoHistory):
      attribute.no_history = set;
      break;
    case raw(builtin::kRetired):
      attribute.retired = set;
      break;
    default:
      attribute.tuple_attrs = datom.added ? members(datom.v) : std::vector<AttrId>();
  }
}

std::vector<AttrId> Schema::members(ValueView tuple) const {
  std::vector<AttrId> ids;
  for (const Value& item : tuple_items(tuple)) {
    const Attribute* member = is_text(item.type()) ? attribute(item.view().text()) : nullptr;
    if (member != nullptr) ids.push_back(member->id);
  }
  return ids;
}

}  // namespace varve
