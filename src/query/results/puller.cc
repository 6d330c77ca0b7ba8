#include "query/results/puller.h"

#include <algorithm>

#include "model/convert.h"
#include "query/data/vector.h"
#include "query/syntax/forms.h"

namespace varve::query {
namespace {

using edn::Form;

Form id_key() { return Form::keyword("db/id"); }

Form id_map(EntityId e) {
  std::vector<Form> entries;
  entries.reserve(2);
  entries.push_back(id_key());
  entries.push_back(to_form(id_value(e)));
  return Form::map(std::move(entries));
}

// A component has one owner.
bool has_many(const PullSpec& spec) {
  return spec.reverse ? !spec.attribute->component : spec.attribute->many;
}

std::size_t most_values(const PullSpec& spec) { return has_many(spec) ? spec.limit : 1; }

// Whether it takes several of an entity's attributes, and reads nothing else meanwhile.
bool is_wide_and_flat(const PullPattern& pattern) {
  return pattern.specs.size() > 1 && std::ranges::none_of(pattern.specs, [](const PullSpec& spec) {
           return spec.attribute != nullptr && spec.attribute->type == ValueType::kRef;
         });
}

// Among those of one entity.
index::Probe::Keys keys_of_attribute(index::Probe::Keys keys, AttrId a) {
  const auto is_wanted = [&](const index::Key& key) { return key.a == a; };
  const auto begin = std::ranges::find_if(keys, is_wanted);
  return {begin, std::find_if_not(begin, keys.end(), is_wanted)};
}

// Whether the pattern says itself what to do about an attribute, or uses its key.
bool overrides(const PullPattern& pattern, const Attribute* attribute, std::string_view key) {
  return std::ranges::any_of(pattern.specs, [&](const PullSpec& spec) {
    return (spec.attribute == attribute && !spec.reverse) || spec.key.is_keyword(key);
  });
}

}  // namespace

Result<Form> Puller::pull(const PullPattern& pattern, EntityId e) {
  root_ = pattern.form;
  return visit({e, &pattern, nullptr});
}

Result<Form> Puller::visit(const Visit& place) {
  if (path_.size() >= budget_.limits().max_nesting)
    return too_deep("pulled entities", budget_.limits(), *root_);
  VARVE_TRY(charge_.add(place.pattern->key_bytes));
  path_.push_back(place);
  Entries entries;
  entries.reserve(2 * place.pattern->specs.size());
  if (place.pattern->wildcard) VARVE_TRY(add_all(*place.pattern, place.e, entries));
  // An entity's datoms take one read together. But many entities share the leaves of an attribute,
  // which spares reading those that are not asked for.
  constexpr std::size_t kFewEntities = 8;
  std::optional<index::Probe::Keys> whole;
  if (++visits_ <= kFewEntities && is_wide_and_flat(*place.pattern)) {
    VARVE_ASSIGN(whole, probe_.entity(place.e));
  }
  for (const PullSpec& spec : place.pattern->specs) {
    VARVE_TRY(add_one(spec, place.e, whole, entries));
  }
  path_.pop_back();
  VARVE_TRY(charge_.add(entries.capacity() * sizeof(Form)));
  return entries.empty() ? Form() : Form::map(std::move(entries));
}

Status Puller::add_all(const PullPattern& pattern, EntityId e, Entries& entries) {
  if (!overrides(pattern, nullptr, "db/id")) {
    entries.push_back(id_key());
    entries.push_back(to_form(id_value(e)));
  }
  // Read first, since following a ref moves the cursor.
  std::vector<std::pair<AttrId, std::vector<Value>>> groups;
  index::Cursor& cursor = cursors_.open(index::Range::entity(e));
  while (true) {
    VARVE_ASSIGN(const index::Slice slice, cursor.next());
    VARVE_TRY(budget_.touch(slice.size()));
    if (slice.empty()) break;
    for (std::size_t row = slice.begin; row < slice.end; ++row) {
      const Datom datom = (*slice.rows)[row];
      if (groups.empty() || groups.back().first != datom.a) groups.push_back({datom.a, {}});
      if (groups.back().second.size() == PullSpec::kDefaultLimit) continue;
      VARVE_TRY(charge_.add(weight_of(datom.v)));
      groups.back().second.emplace_back(datom.v);
    }
  }
  for (const auto& [a, values] : groups) {
    const Attribute* attribute = db_.schema().attribute(a);
    if (overrides(pattern, attribute, attribute->ident)) continue;
    VARVE_TRY(add_values({.attribute = attribute, .key = Form::keyword(attribute->ident)}, values,
                         entries));
  }
  return {};
}

template <typename ValueAt>
Status Puller::copy_values(const PullSpec& spec, std::size_t count, const ValueAt& value_at,
                           std::vector<Value>& values) {
  count = std::min(count, most_values(spec) - values.size());
  VARVE_TRY(budget_.touch(count));
  for (std::size_t i = 0; i < count; ++i) {
    VARVE_TRY(charge_.add(weight_of(value_at(i))));
    values.emplace_back(value_at(i));
  }
  return {};
}

Status Puller::add_one(const PullSpec& spec, EntityId e, std::optional<index::Probe::Keys> whole,
                       Entries& entries) {
  if (spec.attribute == nullptr) {
    entries.push_back(spec.key);
    entries.push_back(to_form(id_value(e)));
    return {};
  }
  const AttrId a = spec.attribute->id;
  std::optional<index::Probe::Keys> found;
  if (whole) {
    found = keys_of_attribute(*whole, a);
  } else if (!spec.reverse) {
    VARVE_ASSIGN(found, probe_.values(e, a));
  }
  if (found && !found->empty() && !has_many(spec)) {
    return add_single(spec, found->front().v, entries);
  }
  std::vector<Value> values;
  if (found) {
    const auto value_at = [&](std::size_t i) { return (*found)[i].v; };
    VARVE_TRY(copy_values(spec, found->size(), value_at, values));
    return add_values(spec, values, entries);
  }
  index::Cursor& cursor =
      cursors_.open(spec.reverse ? index::Range::referrers(e, a) : index::Range::values(e, a));
  while (values.size() < most_values(spec)) {
    VARVE_ASSIGN(const index::Slice slice, cursor.next());
    const auto value_at = [&](std::size_t i) {
      const std::size_t row = slice.begin + i;
      return spec.reverse ? ValueView::ref(slice.rows->e[row]) : slice.rows->v[row];
    };
    VARVE_TRY(copy_values(spec, slice.size(), value_at, values));
    if (slice.empty()) break;
  }
  return add_values(spec, values, entries);
}

// As copy_values and then add_values, without the copy.
Status Puller::add_single(const PullSpec& spec, ValueView value, Entries& entries) {
  VARVE_TRY(budget_.touch(1));
  VARVE_TRY(charge_.add(weight_of(value)));
  if (value.type() != ValueType::kRef) {
    entries.push_back(spec.key);
    entries.push_back(to_form(value));
    return {};
  }
  VARVE_ASSIGN(Form target, follow(spec, value.as_ref()));
  if (target.is(edn::Kind::kNil)) return add_values(spec, {}, entries);
  entries.push_back(spec.key);
  entries.push_back(std::move(target));
  return {};
}

Status Puller::add_values(const PullSpec& spec, std::span<const Value> values, Entries& entries) {
  const bool many = has_many(spec);
  std::optional<Form> result;
  std::vector<Form> items;
  if (many) {
    VARVE_TRY(charge_.add(values.size() * sizeof(Form)));
    items.reserve(values.size());
  }
  for (const ValueView value : many || values.empty() ? values : values.first(1)) {
    VARVE_ASSIGN(Form item,
                 value.type() == ValueType::kRef ? follow(spec, value.as_ref()) : to_form(value));
    if (item.is(edn::Kind::kNil)) continue;
    if (many) {
      items.push_back(std::move(item));
    } else {
      result = std::move(item);
    }
  }
  if (!items.empty()) result = Form::vector(std::move(items));
  if (!result && spec.fallback) {
    VARVE_TRY(charge_.add(form_bytes(*spec.fallback)));
    result = spec.fallback;
  }
  if (!result) return {};
  entries.push_back(spec.key);
  entries.push_back(*std::move(result));
  return {};
}

Result<Form> Puller::follow(const PullSpec& spec, EntityId target) {
  if (spec.nested) return visit({target, spec.nested.get(), &spec});
  if (spec.recursion) {
    const PullPattern* pattern = path_.back().pattern;
    const bool cycles = std::ranges::any_of(
        path_, [&](const Visit& above) { return above.e == target && above.pattern == pattern; });
    const std::size_t depth = std::ranges::count(path_, &spec, &Visit::via);
    if (!cycles && depth < *spec.recursion) return visit({target, pattern, &spec});
  } else if (spec.attribute->component && !spec.reverse &&
             std::ranges::count(path_, target, &Visit::e) == 0) {
    static const PullPattern whole{.wildcard = true};
    return visit({target, &whole, &spec});
  }
  VARVE_TRY(charge_.add(2 * sizeof(Form)));
  return id_map(target);
}

}  // namespace varve::query
