#include "differential/reference/model.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "differential/reference/transaction.h"

namespace varve::reference {
namespace {

const Attribute kIdent{.id = 10, .ident = "db/ident", .type = "keyword"};
const Attribute kInstant{.id = 50, .ident = "db/txInstant", .type = "instant"};

void set_property(Attribute& attribute, const Form& key, const Form& value) {
  const std::string name = value.text().substr(value.text().find('/') + 1);
  if (key.is_keyword("db/ident")) attribute.ident = value.text();
  if (key.is_keyword("db/valueType")) attribute.type = name;
  if (key.is_keyword("db/unique")) attribute.unique = name;
  if (key.is_keyword("db/cardinality")) attribute.many = name == "many";
  if (key.is_keyword("db/isComponent")) attribute.component = value.as_boolean();
  if (key.is_keyword("db/noHistory")) attribute.no_history = value.as_boolean();
  if (key.is_keyword("db/tupleAttrs")) {
    attribute.members.assign(value.items().begin(), value.items().end());
  }
}

}  // namespace

Model::Model(const Form& schema) {
  for (const Attribute* builtin : {&kIdent, &kInstant}) {
    log_.push_back({builtin->id, kIdent.id, Form::keyword(builtin->ident)});
  }
  for (const Form& map : schema.items()) define(map, 0);
}

void Model::define(const Form& map, std::int64_t t) {
  Attribute attribute{.id = kFirstAttribute + std::ssize(attributes_)};
  for (std::size_t i = 0; i < map.items().size(); i += 2) {
    set_property(attribute, map.items()[i], map.items()[i + 1]);
  }
  log_.push_back({attribute.id, kIdent.id, Form::keyword(attribute.ident), t});
  attributes_.push_back(attribute);
}

bool Model::alter(const Form& form) {
  Attribute changed = *attribute(form.items()[1].text());
  set_property(changed, form.items()[2], form.items()[3]);
  if (!obeys(facts(), changed)) return false;
  attributes_[changed.id - kFirstAttribute] = changed;
  return true;
}

std::optional<Committed> Model::transact(const Form& forms) {
  std::optional<Committed> committed = Committed{};
  if (!changes_schema(forms)) {
    committed = effect_of(forms, *this);
    if (!committed) return std::nullopt;
  } else if (forms.items()[0].is(Kind::kMap)) {
    define(forms.items()[0], basis_ + 1);
  } else if (!alter(forms.items()[0])) {
    return std::nullopt;
  }

  ++basis_;
  const Form instant = Form::tagged("inst", Form::integer(basis_ * 1000));
  committed->facts.push_back({kFirstTransaction + basis_, kInstant.id, instant, basis_});
  std::ranges::sort(committed->facts);
  log_.insert(log_.end(), committed->facts.begin(), committed->facts.end());
  for (const auto& [name, e] : committed->tempids) next_entity_ = std::max(next_entity_, e + 1);
  return committed;
}

Facts Model::facts(const View& view) const {
  Facts shown;
  std::map<std::tuple<Id, Id, Form>, const Fact*> latest;
  for (const Fact& fact : log_) {
    if (fact.t > view.as_of.value_or(basis_)) break;
    latest[{fact.e, fact.a, fact.v}] = &fact;
    if (view.history && !attribute(fact.a)->no_history) shown.push_back(fact);
  }
  for (const auto& [key, fact] : latest) {
    if (!view.history && fact->added) shown.push_back(*fact);
  }
  std::erase_if(shown, [&](const Fact& fact) { return fact.t <= view.since.value_or(-1); });
  return shown;
}

const Attribute* Model::attribute(const std::string& ident) const {
  if (ident == kIdent.ident) return &kIdent;
  if (ident == kInstant.ident) return &kInstant;
  const auto found = std::ranges::find(attributes_, ident, &Attribute::ident);
  return found == attributes_.end() ? nullptr : &*found;
}

const Attribute* Model::attribute(Id id) const {
  if (id == kIdent.id) return &kIdent;
  if (id == kInstant.id) return &kInstant;
  const auto found = std::ranges::find(attributes_, id, &Attribute::id);
  return found == attributes_.end() ? nullptr : &*found;
}

bool changes_schema(const Form& forms) {
  if (forms.items().empty()) return false;
  const Form& first = forms.items()[0];
  return first.is(Kind::kMap) ? first.find("db/ident") != nullptr
                              : first.items()[1].is(Kind::kKeyword);
}

bool obeys(const Facts& facts, const Attribute& attribute) {
  std::set<Id> entities;
  std::set<Form> values;
  for (const Fact& fact : facts) {
    if (fact.a != attribute.id) continue;
    if (!attribute.many && !entities.insert(fact.e).second) return false;
    if (!attribute.unique.empty() && !values.insert(fact.v).second) return false;
  }
  return true;
}

std::string forward_name(const Form& key) {
  std::string name = key.text();
  const auto slash = name.find("/_");
  return slash == std::string::npos ? "" : name.erase(slash + 1, 1);
}

}  // namespace varve::reference
