#include "service/json/coercion.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "db/resolve.h"
#include "edn/syntax.h"
#include "edn/text.h"
#include "service/json/reader.h"
#include "service/json/scalars.h"

namespace varve::service {
namespace {

using edn::Form;
using edn::Kind;

std::unexpected<Error> unfit_json(const Form& json, std::string_view fault, std::string remedy) {
  return fail(Code::kInvalid, fmt::format("{} {}", json_excerpt(json), fault), {},
              std::move(remedy));
}

bool is_colon_string(const Form& json) {
  return json.is(Kind::kString) && json.text().starts_with(':');
}

template <typename Convert>
Result<std::vector<Form>> convert_items(const Form& json, const Convert& convert) {
  std::vector<Form> items;
  items.reserve(json.items().size());
  for (const Form& item : json.items()) {
    VARVE_ASSIGN(Form form, convert(item));
    items.push_back(std::move(form));
  }
  return items;
}

template <typename Convert>
Result<Form> convert_array(const Form& json, const Convert& convert) {
  VARVE_ASSIGN(std::vector<Form> items, convert_items(json, convert));
  return Form::vector(std::move(items));
}

// Two keys may have become one, as "a/b" and ":a/b" do.
Result<Form> distinct_map(std::vector<Form> items) {
  Form map = Form::map(std::move(items));
  VARVE_TRY(edn::check_distinct(map));
  return map;
}

bool spells_entity_id(std::string_view text) {
  std::uint64_t number = 0;
  return std::from_chars(text.begin(), text.end(), number).ptr == text.end() &&
         in_partition(EntityId{number}, Partition::kUser);
}

Form attribute_form(const Form& json) {
  return json.is(Kind::kString) ? keyword_named(json.text()) : json;
}

}  // namespace

bool states_its_type(const Form& json) {
  return json.is(Kind::kMap) && json.items().size() == 2 && json.items()[0].text().starts_with('#');
}

Result<Form> Coercion::stated(const Form& json) const {
  const std::string_view tag = std::string_view(json.items()[0].text()).substr(1);
  const Form& inner = json.items()[1];
  if (tag == "edn" && inner.is(Kind::kString)) {
    Result<Form> form = edn::read(inner.text(), {max_nesting_});
    if (form) return form;
    return unfit_json(inner, "is not EDN: " + form.error().cause, std::move(form.error().remedy));
  }
  // Stated, it may be a name that EDN cannot spell.
  if (tag == "keyword" && is_colon_string(inner) && inner.text().size() > 1) {
    return keyword_named(inner.text());
  }
  const std::optional<ValueType> type = tag == "inst" ? ValueType::kInstant : type_named(tag);
  if (type && type != ValueType::kRef && type != ValueType::kTuple) {
    return coerce_scalar(*type, inner);
  }
  return unfit_json(json, "is not a tagged value",
                    "give a string to #long, #double, #bigint, #bigdec, #inst, #uuid, #bytes, "
                    "#keyword, #string or #edn");
}

Result<Form> Coercion::untyped(const Form& json) const {
  if (states_its_type(json)) return stated(json);
  if (json.is(Kind::kSymbol)) {
    const bool whole = edn::number_shape(json.text()) == edn::NumberShape::kWhole;
    return coerce_scalar(whole ? ValueType::kBigint : ValueType::kDouble, json);
  }
  if (json.is(Kind::kKeyword)) return Form::string(json.text());  // an object's key
  if (!json.is(Kind::kMap) && !json.is_sequence()) return json;
  VARVE_ASSIGN(auto items, convert_items(json, [&](const Form& item) { return untyped(item); }));
  return json.is(Kind::kMap) ? Form::map(std::move(items)) : Form::vector(std::move(items));
}

Result<Form> Coercion::pull_pattern(const Form& json) const {
  if (json.is(Kind::kKeyword) || is_colon_string(json)) return keyword_named(json.text());
  if (states_its_type(json) || (!json.is(Kind::kMap) && !json.is_sequence())) return untyped(json);
  // Attributes may come without a colon, as an answer's keys have them.
  const auto element = [&](const Form& item) -> Result<Form> {
    const bool leads = json.is_sequence() && !is_colon_string(item) && item.is(Kind::kString) &&
                       item.text().contains('/');
    const bool is_option = &item != json.items().data() &&
                           ((&item - 1)->text() == ":as" || (&item - 1)->text() == ":default");
    if (is_option) return untyped(item);
    return leads ? keyword_named(item.text()) : pull_pattern(item);
  };
  VARVE_ASSIGN(std::vector<Form> items, convert_items(json, element));
  return json.is(Kind::kMap) ? distinct_map(std::move(items)) : Form::vector(std::move(items));
}

Result<Form> Coercion::entity(const Form& json) const {
  if (states_its_type(json)) return stated(json);
  if (json.is(Kind::kLong)) return json;
  if (is_colon_string(json)) return keyword_named(json.text());
  if (json.is(Kind::kString) && edn::number_shape(json.text()) == edn::NumberShape::kWhole) {
    return coerce_scalar(ValueType::kLong, json);
  }
  if (!json.is_sequence() || json.items().size() != 2 || !json.items()[0].is(Kind::kString)) {
    return unfit_json(json, "does not name an entity",
                      R"(use an id, an ident such as ":sea/baltic", or a lookup ref such as )"
                      R"([":lake/name", "Alder"])");
  }
  Form name = attribute_form(json.items()[0]);
  VARVE_ASSIGN(const Attribute* attribute, resolve_attribute(schema_, name));
  VARVE_ASSIGN(Form held, value(*attribute, json.items()[1]));
  return Form::vector({std::move(name), std::move(held)});
}

Result<Form> Coercion::tuple(const Attribute& attribute, const Form& json) const {
  if (!json.is_sequence()) return unfit_json(json, "is not a tuple value", "write an array");
  const std::vector<AttrId>& members = attribute.tuple_attrs;
  std::size_t place = 0;
  return convert_array(json, [&](const Form& item) -> Result<Form> {
    if (attribute.id == builtin::kTupleAttrs && item.is(Kind::kString)) return attribute_form(item);
    if (place == members.size()) return untyped(item);
    return value(*schema_.attribute(members[place++]), item);
  });
}

Result<Form> Coercion::value(const Attribute& attribute, const Form& json) const {
  if (json.is(Kind::kNil)) return json;
  Result<Form> form;
  if (states_its_type(json)) {
    form = stated(json);
  } else if (attribute.type == ValueType::kRef) {
    form = entity(json);
  } else if (attribute.type == ValueType::kTuple) {
    form = tuple(attribute, json);
  } else {
    form = coerce_scalar(attribute.type, json);
  }
  if (!form && !attribute.ident.empty()) {
    form.error().cause = fmt::format("for :{}, {}", attribute.ident, form.error().cause);
  }
  return form;
}

Result<Form> Coercion::written_entity(const Form& json) const {
  if (!json.is(Kind::kString) || is_colon_string(json)) return entity(json);
  if (!spells_entity_id(json.text())) return json;
  return unfit_json(json, "is a string, so it would be a tempid and make a new entity",
                    "give an entity's id as a number");
}

Result<Form> Coercion::written_value(const Attribute& attribute, const Form& json) const {
  const bool is_name = attribute.type == ValueType::kRef && json.is(Kind::kString);
  return is_name ? written_entity(json) : value(attribute, json);
}

// Of the right shape or not, it is passed on, and a transaction refuses what is left to refuse.
Result<Form> Coercion::list_form(const Form& json) const {
  std::vector<Form> parts;
  const Attribute* attribute = nullptr;
  for (const Form& item : json.items()) {
    Result<Form> part;
    if (parts.empty()) {
      part = item.is(Kind::kString) ? keyword_named(item.text()) : untyped(item);
    } else if (parts.size() == 1) {
      part = written_entity(item);
    } else if (parts.size() == 2) {
      part = states_its_type(item) ? stated(item) : attribute_form(item);
      VARVE_TRY(part);
      VARVE_ASSIGN(attribute, resolve_attribute(schema_, *part));
    } else {
      part = written_value(*attribute, item);
    }
    VARVE_TRY(part);
    parts.push_back(*std::move(part));
  }
  return Form::vector(std::move(parts));
}

// Whether an array that is given for many values is one value.
bool Coercion::is_one_array(const Attribute& attribute, const Form& json) const {
  const std::span<const Form> items = json.items();
  if (attribute.type == ValueType::kTuple) return !std::ranges::all_of(items, &Form::is_sequence);
  if (attribute.type != ValueType::kRef || items.size() != 2 || !items[0].is(Kind::kString)) {
    return false;
  }
  const Attribute* first = schema_.attribute(keyword_named(items[0].text()).text());
  return first != nullptr && first->unique != Uniqueness::kNone;
}

Result<Form> Coercion::map_entry(const std::string& name, const Form& json) const {
  if (name == "db/id") return written_entity(json);
  const std::optional<std::string> reversed = forward_ident(name);
  const bool reverse = reversed.has_value();
  const Form forward = Form::keyword(reversed.value_or(name));
  VARVE_ASSIGN(const Attribute* attribute, resolve_attribute(schema_, forward));
  if (reverse && attribute->type != ValueType::kRef) {
    return unfit_json(Form::string(name), "reverses what is not a ref", "leave out the underscore");
  }
  const auto one = [&](const Form& item) {
    const bool nested =
        attribute->type == ValueType::kRef && item.is(Kind::kMap) && !states_its_type(item);
    return nested ? map_form(item) : written_value(*attribute, item);
  };
  const bool many = (reverse || attribute->many) && json.is_sequence();
  return many && !is_one_array(*attribute, json) ? convert_array(json, one) : one(json);
}

Result<Form> Coercion::map_form(const Form& json) const {
  std::vector<Form> items;
  items.reserve(json.items().size());
  for (std::size_t i = 0; i < json.items().size(); i += 2) {
    items.push_back(keyword_named(json.items()[i].text()));
    VARVE_ASSIGN(Form form, map_entry(items.back().text(), json.items()[i + 1]));
    items.push_back(std::move(form));
  }
  return distinct_map(std::move(items));
}

Result<Form> Coercion::transaction(const Form& json) const {
  if (!json.is_sequence() || (!json.items().empty() && json.items()[0].is(Kind::kString))) {
    return unfit_json(json, "is not an array of forms", "put it inside [ and ]");
  }
  return convert_array(json, [&](const Form& item) {
    Result<Form> form;
    if (states_its_type(item)) {
      form = stated(item);
    } else if (item.is(Kind::kMap)) {
      form = map_form(item);
    } else {
      form = item.is_sequence() ? list_form(item) : untyped(item);
    }
    if (!form) {
      form.error().cause +=
          fmt::format(", in form {}: {}", &item - json.items().data() + 1, json_excerpt(item));
      form.error().place.clear();
    }
    return form;
  });
}

}  // namespace varve::service
