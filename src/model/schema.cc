#include "model/schema.h"

#include <algorithm>
#include <array>

#include "model/sync_attributes.h"
#include "model/token_attribute.h"
#include "model/tuple.h"

namespace varve {
namespace {

constexpr std::string_view kTypePrefix = "db.type/";
constexpr std::array<std::string_view, 3> kOnDeleteNames = {"restrict", "cascade", "nullify"};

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
      {.id = kKey, .ident = "varve/key", .type = kBoolean},
      {.id = kSqlType, .ident = "varve/sqlType", .type = kString},
      {.id = kRefersTo, .ident = "varve/refersTo", .type = kKeyword},
      {.id = kRequired, .ident = "varve/required", .type = kBoolean},
      {.id = kOnDelete, .ident = "varve/onDelete", .type = kKeyword},
      {.id = kUser, .ident = "varve/user", .type = kString},
      {.id = kDevice, .ident = "varve/device", .type = kString},
      {.id = kToken, .ident = "varve/token", .type = kString},
      {.id = kRetired, .ident = "db/retired", .type = kBoolean},
  };
}

}  // namespace

std::string_view on_delete_name(OnDelete action) { return kOnDeleteNames[raw(action)]; }

std::optional<OnDelete> on_delete_named(std::string_view name) {
  const auto* const found = std::ranges::find(kOnDeleteNames, name);
  if (found == kOnDeleteNames.end()) return std::nullopt;
  return static_cast<OnDelete>(found - kOnDeleteNames.begin());
}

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
    last_change_ = t_of(datoms.stamp[row]);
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
  choose_keys(datoms);
  link_tables();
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

const Attribute* Schema::key_of(std::string_view table) const {
  const auto found = keys_.find(table);
  return found == keys_.end() ? nullptr : attribute(found->second);
}

bool Schema::can_be_key(const Attribute& attribute) const {
  const std::string_view table = namespace_of(attribute.ident);
  const auto in_table = [&](AttrId part) {
    return namespace_of(this->attribute(part)->ident) == table;
  };
  return attribute.unique == Uniqueness::kIdentity && !attribute.many && !table.empty() &&
         table != "db" && std::ranges::all_of(attribute.tuple_attrs, in_table);
}

bool Schema::in_avet(AttrId a) const {
  const Attribute* known = attribute(a);
  return known != nullptr ? known->indexed() : a == builtin::kRequestKey || a == builtin::kDeviceId;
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
    case raw(builtin::kTupleAttrs):
      attribute.tuple_attrs = datom.added ? members(datom.v) : std::vector<AttrId>();
      break;
    case raw(builtin::kSqlType):
      attribute.sql_type = name;
      break;
    case raw(builtin::kRefersTo): {
      const Attribute* target = this->attribute(name);
      attribute.refers_to = target != nullptr ? std::optional(target->id) : std::nullopt;
      break;
    }
    case raw(builtin::kRequired):
      attribute.required = set;
      break;
    case raw(builtin::kOnDelete):
      attribute.on_delete = on_delete_named(name).value_or(OnDelete::kRestrict);
      break;
    default:  // :varve/key, which choose_keys() reads
      break;
  }
}

void Schema::choose_keys(const Datoms& datoms) {
  const auto offer = [&](Attribute& candidate) {
    if (candidate.key || !can_be_key(candidate)) return;
    candidate.key = keys_.emplace(namespace_of(candidate.ident), candidate.id).second;
    if (candidate.key) candidate.key_since = last_change_;
  };
  for (std::size_t row = 0; row < datoms.size(); ++row) {
    const Datom datom = datoms[row];
    const bool marks = datom.a == builtin::kKey && datom.added && datom.v.word() != 0;
    if (marks && attribute(datom.e) != nullptr) offer(define(datom.e));
  }
  std::ranges::for_each(attributes_, offer);
}

void Schema::link_tables() {
  for (Attribute& column : attributes_) {
    const Attribute* key = key_of(namespace_of(column.ident));
    column.row_key = key != nullptr ? std::optional(key->id) : std::nullopt;
    column.required_columns.clear();
    column.referrers.clear();
  }
  for (const Attribute& column : attributes_) {
    if (column.required && column.row_key && !column.key) {
      define(entity_of(*column.row_key)).required_columns.push_back(column.id);
    }
    if (column.refers_to) define(entity_of(*column.refers_to)).referrers.push_back(column.id);
  }
  for (Attribute& column : attributes_) {
    const Attribute& key = column.row_key ? *attribute(*column.row_key) : column;
    const bool in_key = column.key || std::ranges::count(key.tuple_attrs, column.id) != 0;
    column.constrained = column.refers_to || (column.required && !column.key) ||
                         (in_key && !(key.required_columns.empty() && key.referrers.empty()));
  }
  has_constraints_ = std::ranges::any_of(attributes_, &Attribute::constrained);
}

std::vector<AttrId> Schema::members(ValueView tuple) const {
  std::vector<AttrId> ids;
  for (const Value& item : tuple_items(tuple)) {
    const Attribute* member = is_text(item.type()) ? attribute(item.view().text()) : nullptr;
    if (member != nullptr) ids.push_back(member->id);
  }
  return ids;
}

std::optional<std::string> forward_ident(std::string_view ident) {
  const std::size_t start = ident.find('/') + 1;  // 0 without a namespace
  if (!ident.substr(start).starts_with('_')) return std::nullopt;
  return std::string(ident).erase(start, 1);
}

}  // namespace varve
