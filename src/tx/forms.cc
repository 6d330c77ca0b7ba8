#include "tx/forms.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>

#include "db/resolve.h"
#include "edn/syntax.h"
#include "edn/text.h"
#include "model/convert.h"
#include "tx/draft.h"

namespace varve::tx {
namespace {

using edn::Form;
using edn::Kind;

std::unexpected<Error> invalid(const Form& form, std::string_view fault, std::string remedy = {}) {
  return fail(Code::kInvalid, fmt::format("{} {}", edn::excerpt(form), fault), place_of(form),
              std::move(remedy));
}

std::unexpected<Error> misshapen(const Form& list, std::string_view shape) {
  return fail(Code::kInvalid, fmt::format("expected {}", shape), place_of(list));
}

bool is_tempid_form(const Form& form) {
  return form.is(Kind::kString) || (form.is(Kind::kLong) && form.as_long() < 0);
}

// A map's key. In reverse, as :ns/_name, its values are the entities that refer to the map's.
struct MapKey {
  const Attribute* attribute = nullptr;
  bool reverse = false;
};

class Reader {
 public:
  Reader(const Db& db, const Limits& limits) : db_(db), limits_(limits) {}

  Result<ReadForms> read(const Form& forms, Status (Reader::*read_one)(const Form&));
  Status any_form(const Form& form);
  Status first_schema_map(const Form& map);

 private:
  Status list_form(const Form& list);
  Status fact(Action action, std::span<const Form> parts);
  Status compare_and_swap(std::span<const Form> parts);
  Status retract_entity(const Form& form);

  Result<EntityId> map_entity(const Form& map);
  Status map_entries(EntityId e, const Form& map, std::size_t depth);
  Status map_entry(EntityId e, MapKey key, const Form& form, std::size_t depth);
  Result<MapKey> map_key(const Form& form) const;
  [[nodiscard]] bool holds_many(MapKey key, const Form& form) const;

  Result<const Attribute*> attribute_named(const Form& form) const;
  Result<EntityId> entity(const Form& form);
  EntityId tempid(const std::string& name);
  Result<Value> value(const Attribute& attribute, const Form& form);
  Result<Value> plain_value(const Attribute& attribute, const Form& form);

  void emit(Action action, EntityId e, AttrId a = {}, Value v = {}) {
    out_.operations.list.push_back({e, a, std::move(v), action, origin_});
  }

  const Db& db_;
  const Limits& limits_;
  std::span<const Form> forms_;
  ReadForms out_;
  absl::flat_hash_map<std::string, EntityId> tempids_;
  std::uint32_t origin_ = 0;
};

Result<ReadForms> Reader::read(const Form& forms, Status (Reader::*read_one)(const Form&)) {
  const auto items = forms.items();
  if (!forms.is_sequence() || (!items.empty() && items.front().is(Kind::kKeyword))) {
    return invalid(forms, "is not a vector of forms", "put it inside [ and ]");
  }
  forms_ = items;
  out_.operations.locate = [items](Error& refusal, std::uint32_t origin) {
    refusal.cause += fmt::format(", in form {}: {}", origin + 1, edn::excerpt(items[origin]));
    if (refusal.place.empty()) refusal.place = place_of(items[origin]);
  };
  out_.operations.list.reserve(items.size() + 8);
  for (; origin_ < items.size(); ++origin_) {
    if (Status status = (this->*read_one)(items[origin_]); !status) {
      out_.operations.locate(status.error(), origin_);
      return std::unexpected(std::move(status).error());
    }
  }
  return std::move(out_);
}

Status Reader::any_form(const Form& form) {
  if (form.is_sequence() && !form.items().empty()) return list_form(form);
  if (!form.is(Kind::kMap)) {
    return invalid(form, "is not a transaction form",
                   "write a map, or a list like [:db/add e a v]");
  }
  VARVE_ASSIGN(const EntityId e, map_entity(form));
  return map_entries(e, form, 1);
}

Status Reader::first_schema_map(const Form& map) {
  if (!map.is(Kind::kMap) || map.find("db/ident") == nullptr) {
    return invalid(map, "is not a map with a :db/ident", "transact data once the database exists");
  }
  return map_entries(EntityId{kFirstUserAttribute + origin_}, map, 1);
}

Status Reader::list_form(const Form& list) {
  const Form& name = list.items().front();
  const auto parts = list.items().subspan(1);
  if (name.is_keyword("db/add")) {
    return parts.size() == 3 ? fact(Action::kAdd, parts) : misshapen(list, "[:db/add e a v]");
  }
  if (name.is_keyword("db/retract")) {
    if (parts.size() == 2) return fact(Action::kRetractAll, parts);
    return parts.size() == 3 ? fact(Action::kRetract, parts)
                             : misshapen(list, "[:db/retract e a] or [:db/retract e a v]");
  }
  if (name.is_keyword("db/cas") || name.is_keyword("db.fn/cas")) {
    return parts.size() == 4 ? compare_and_swap(parts) : misshapen(list, "[:db/cas e a old new]");
  }
  if (name.is_keyword("db/retractEntity") || name.is_keyword("db.fn/retractEntity")) {
    return parts.size() == 1 ? retract_entity(parts[0]) : misshapen(list, "[:db/retractEntity e]");
  }
  return invalid(name, "is not an operation",
                 "use :db/add, :db/retract, :db/cas or :db/retractEntity");
}

Status Reader::fact(Action action, std::span<const Form> parts) {
  VARVE_ASSIGN(const EntityId e, entity(parts[0]));
  VARVE_ASSIGN(const Attribute* attribute, attribute_named(parts[1]));
  VARVE_ASSIGN(Value v, parts.size() > 2 ? value(*attribute, parts[2]) : Value());
  emit(action, e, attribute->id, std::move(v));
  return {};
}

Status Reader::compare_and_swap(std::span<const Form> parts) {
  VARVE_ASSIGN(const EntityId e, entity(parts[0]));
  VARVE_ASSIGN(const Attribute* attribute, attribute_named(parts[1]));
  if (attribute->many) return invalid(parts[1], "has cardinality many, and :db/cas needs one");
  VARVE_ASSIGN(Value before, parts[2].is(Kind::kNil) ? Value() : value(*attribute, parts[2]));
  VARVE_ASSIGN(Value after, value(*attribute, parts[3]));
  emit(Action::kExpect, e, attribute->id, std::move(before));
  emit(Action::kAdd, e, attribute->id, std::move(after));
  return {};
}

Status Reader::retract_entity(const Form& form) {
  if (is_lookup_ref(form)) {
    // Like any retraction of what is absent, it changes nothing, so it can be repeated.
    VARVE_ASSIGN(const std::optional<EntityId> found, resolve_entity(db_, form));
    if (found) emit(Action::kRetractEntity, *found);
    return {};
  }
  VARVE_ASSIGN(const EntityId e, entity(form));
  emit(Action::kRetractEntity, e);
  return {};
}

Result<EntityId> Reader::map_entity(const Form& map) {
  const Form* id = map.find("db/id");
  return id != nullptr ? entity(*id) : out_.operations.add_tempid();
}

Status Reader::map_entries(EntityId e, const Form& map, std::size_t depth) {
  if (depth > limits_.max_nesting) return edn::too_deep(limits_.max_nesting, place_of(map));
  const auto items = map.items();
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    if (items[i].is_keyword("db/id")) continue;
    VARVE_ASSIGN(const MapKey key, map_key(items[i]));
    const Form& given = items[i + 1];
    for (const Form& form : holds_many(key, given) ? given.items() : std::span(&given, 1)) {
      VARVE_TRY(map_entry(e, key, form, depth));
    }
  }
  return {};
}

Status Reader::map_entry(EntityId e, MapKey key, const Form& form, std::size_t depth) {
  const Attribute& attribute = *key.attribute;
  const bool nested = attribute.type == ValueType::kRef && form.is(Kind::kMap);
  if (!nested && !key.reverse) {
    VARVE_ASSIGN(Value v, value(attribute, form));
    emit(Action::kAdd, e, attribute.id, std::move(v));
    return {};
  }
  VARVE_ASSIGN(const EntityId other, nested ? map_entity(form) : entity(form));
  const auto [from, to] = key.reverse ? std::pair(other, e) : std::pair(e, other);
  emit(Action::kAdd, from, attribute.id, Value(ValueView::ref(to)));
  return nested ? map_entries(other, form, depth + 1) : Status();
}

Result<MapKey> Reader::map_key(const Form& form) const {
  auto reversed = form.is(Kind::kKeyword) ? forward_ident(form.text()) : std::nullopt;
  if (!reversed) {
    VARVE_ASSIGN(const Attribute* attribute, attribute_named(form));
    return MapKey{attribute, false};
  }
  Form forward = Form::keyword(*std::move(reversed));
  forward.set_location(form.location());
  VARVE_ASSIGN(const Attribute* attribute, attribute_named(forward));
  if (attribute->type != ValueType::kRef) return invalid(form, "reverses what is not a ref");
  return MapKey{attribute, true};
}

// Whether `form` is a collection of values, rather than one that is written as a vector.
bool Reader::holds_many(MapKey key, const Form& form) const {
  if (!key.reverse && !key.attribute->many) return false;
  if (!form.is_sequence()) return form.is(Kind::kSet);
  const auto items = form.items();
  if (key.attribute->type == ValueType::kTuple) {
    return std::ranges::all_of(items, &Form::is_sequence);
  }
  if (key.attribute->type != ValueType::kRef || !is_lookup_ref(form)) return true;
  const Attribute* first = db_.schema().attribute(items[0].text());
  if (first == nullptr) return items[1].is(Kind::kKeyword) || db_.schema().entity(items[0].text());
  return first->unique == Uniqueness::kNone && items[1].is(Kind::kKeyword);
}

// For a name in Datomic's schemas that cannot be added here, since its namespace is reserved.
std::optional<std::string_view> remedy_for_datomic(const Form& name) {
  if (name.is_keyword("db.install/attribute") || name.is_keyword("db.alter/attribute")) {
    return "leave it out: the attribute's own facts are enough";
  }
  if (name.is_keyword("db/tupleType") || name.is_keyword("db/tupleTypes")) {
    return "leave it out: a tuple takes values of any type";
  }
  for (const std::string_view feature : {"db/fulltext", "db/excise", "db/ensure", "db.attr/preds",
                                         "db.entity/attrs", "db.entity/preds"}) {
    if (name.is_keyword(feature)) return "leave it out: Varve lacks that feature";
  }
  return std::nullopt;
}

Result<const Attribute*> Reader::attribute_named(const Form& form) const {
  Result<const Attribute*> attribute = resolve_attribute(db_.schema(), form);
  if (attribute) return attribute;
  if (const auto remedy = remedy_for_datomic(form)) attribute.error().remedy = *remedy;
  const auto defines_it = [&](const Form& other) {
    const Form* ident = other.find("db/ident");
    return ident != nullptr && *ident == form && other.find("db/valueType") != nullptr;
  };
  if (std::ranges::any_of(forms_, defines_it)) {
    attribute.error().remedy = "define it in one transaction, and use it from the next on";
  }
  return attribute;
}

Result<EntityId> Reader::entity(const Form& form) {
  if (form.is_keyword("db/current-tx") ||
      (form.is(Kind::kString) && form.text() == kTransactionTempid)) {
    out_.names_transaction = true;
    return tx_entity(db_.basis() + 1);
  }
  if (is_tempid_form(form)) {
    return form.is(Kind::kString) ? tempid(form.text()) : tempid(std::to_string(form.as_long()));
  }
  VARVE_ASSIGN(const std::optional<EntityId> e, resolve_entity(db_, form));
  if (!e) return invalid(form, "names no entity", "if this transaction makes it, use a tempid");
  if (!is_allocated(db_, *e)) {
    return invalid(form, "is not an id that this database has given out",
                   "make an entity with a tempid, which is a string");
  }
  return *e;
}

EntityId Reader::tempid(const std::string& name) {
  const auto [entry, is_first] = tempids_.try_emplace(name);
  if (is_first) entry->second = out_.operations.add_tempid(name);
  return entry->second;
}

Result<Value> Reader::value(const Attribute& attribute, const Form& form) {
  Result<Value> v = plain_value(attribute, form);
  if (!v) v.error().cause = fmt::format("for :{}, {}", attribute.ident, v.error().cause);
  return v;
}

Result<Value> Reader::plain_value(const Attribute& attribute, const Form& form) {
  if (form.is(Kind::kNil)) {
    return invalid(form, "is not a value",
                   "leave it out, or remove a value with [:db/retract e a]");
  }
  if (!attribute.tuple_attrs.empty()) {
    VARVE_ASSIGN(std::optional<Value> tuple, resolve_value(db_, attribute, form));
    if (!tuple) return invalid(form, "refers to an entity that does not exist");
    return *std::move(tuple);
  }
  if (attribute.type != ValueType::kRef) return to_value(form, attribute.type);
  VARVE_ASSIGN(const EntityId e, entity(form));
  return Value(ValueView::ref(e));
}

}  // namespace

Result<ReadForms> read_forms(const Db& db, const Form& forms, const Limits& limits) {
  return Reader(db, limits).read(forms, &Reader::any_form);
}

Result<Operations> read_first_schema(const Db& db, const Form& maps, const Limits& limits) {
  VARVE_ASSIGN(ReadForms read, Reader(db, limits).read(maps, &Reader::first_schema_map));
  return std::move(read.operations);
}

}  // namespace varve::tx
