#include "db/resolve.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "edn/text.h"
#include "model/convert.h"
#include "model/tuple.h"

namespace varve {
namespace {

using edn::Form;
using edn::Kind;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < b.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == b[i] ? 0 : 1);
      diagonal = std::exchange(row[i + 1], std::min({replaced, row[i] + 1, row[i + 1] + 1}));
    }
  }
  return row.back();
}

std::string remedy_for_unknown(const Schema& schema, std::string_view name) {
  constexpr std::size_t kMostEdits = 3;
  std::size_t best = std::min(kMostEdits, name.size() / 3) + 1;
  const Attribute* nearest = nullptr;
  for (const Attribute& attribute : schema.attributes()) {
    const auto [shorter, longer] = std::minmax({name.size(), attribute.ident.size()});
    if (longer - shorter >= best) continue;
    if (const std::size_t distance = edit_distance(name, attribute.ident); distance < best) {
      best = distance;
      nearest = &attribute;
    }
  }
  if (nearest == nullptr) return "add it to the schema first";
  return fmt::format("did you mean :{}?", nearest->ident);
}

Result<std::optional<EntityId>> look_up(const Db& db, const Form& form) {
  VARVE_ASSIGN(const Attribute* attribute, resolve_attribute(db.schema(), form.items()[0]));
  if (attribute->unique == Uniqueness::kNone) {
    return fail(Code::kInvalid,
                fmt::format("the lookup ref {} needs a unique attribute, and :{} is not one",
                            edn::excerpt(form), attribute->ident),
                place_of(form));
  }
  VARVE_ASSIGN(const std::optional<Value> value, resolve_value(db, *attribute, form.items()[1]));
  if (!value) return std::nullopt;
  if (db.view().first == 0 && !db.is_history()) return db.holder(attribute->id, *value);
  return db.current().as_of(db.view().last).holder(attribute->id, *value);
}

// A composite's items take its members' types, and may be nil.
Result<std::optional<Value>> resolve_composite(const Db& db, const Attribute& attribute,
                                               const Form& form) {
  if (!form.is_sequence() || form.items().size() != attribute.tuple_attrs.size()) {
    return fail(Code::kInvalid,
                fmt::format(":{} takes a vector of {} values, not {}", attribute.ident,
                            attribute.tuple_attrs.size(), edn::excerpt(form)),
                place_of(form));
  }
  std::vector<Value> items(form.items().size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (form.items()[i].is(Kind::kNil)) continue;
    const Attribute& member = *db.schema().attribute(attribute.tuple_attrs[i]);
    VARVE_ASSIGN(std::optional<Value> item, resolve_value(db, member, form.items()[i]));
    if (!item) return std::nullopt;
    items[i] = *std::move(item);
  }
  return tuple_of_values(items);
}

}  // namespace

Result<const Attribute*> resolve_attribute(const Schema& schema, const Form& form) {
  const bool named = form.is(Kind::kKeyword);
  const Form& id = form.is_tagged("eid") ? form.inner() : form;
  if (!named && !id.is(Kind::kLong)) {
    return fail(Code::kInvalid, fmt::format("{} is not an attribute", edn::excerpt(form)),
                place_of(form), "name it by a keyword, such as :person/name");
  }
  const Attribute* attribute =
      named ? schema.attribute(form.text()) : schema.attribute(static_cast<EntityId>(id.as_long()));
  if (attribute != nullptr) return attribute;
  return fail(Code::kInvalid, fmt::format("unknown attribute {}", edn::excerpt(form)),
              place_of(form), named ? remedy_for_unknown(schema, form.text()) : "");
}

bool is_lookup_ref(const Form& form) {
  return form.is_sequence() && form.items().size() == 2 && form.items()[0].is(Kind::kKeyword);
}

Result<std::optional<EntityId>> resolve_entity(const Db& db, const Form& form) {
  if (form.is(Kind::kKeyword)) return db.schema().entity(form.text());
  if (is_lookup_ref(form)) return look_up(db, form);
  if (!form.is(Kind::kLong) && !form.is_tagged("eid") && !form.is_tagged("tx")) {
    return fail(Code::kInvalid, fmt::format("{} does not name an entity", edn::excerpt(form)),
                place_of(form), "use an id, an ident or a lookup ref");
  }
  VARVE_ASSIGN(const Value id, to_value(form, ValueType::kRef));
  return id.view().as_ref();
}

Result<std::optional<Value>> resolve_value(const Db& db, const Attribute& attribute,
                                           const Form& form) {
  if (!attribute.tuple_attrs.empty()) return resolve_composite(db, attribute, form);
  if (attribute.type == ValueType::kRef) {
    VARVE_ASSIGN(const std::optional<EntityId> e, resolve_entity(db, form));
    if (!e) return std::nullopt;
    return Value(ValueView::ref(*e));
  }
  Result<Value> value = to_value(form, attribute.type);
  if (value) return *std::move(value);
  value.error().cause = fmt::format(":{}: {}", attribute.ident, value.error().cause);
  return std::unexpected(std::move(value).error());
}

}  // namespace varve
