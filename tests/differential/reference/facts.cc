#include "differential/reference/facts.h"

#include <algorithm>
#include <utility>

namespace varve::reference {
namespace {

template <typename Key>
const FactTable::Group& group(const std::map<Key, FactTable::Group>& groups, const Key& key) {
  static const FactTable::Group kNone;
  const auto found = groups.find(key);
  return found == groups.end() ? kNone : found->second;
}

}  // namespace

FactTable::FactTable(Facts facts) : facts_(std::move(facts)) {
  for (const Fact& fact : facts_) {
    by_entity_[fact.e].push_back(&fact);
    by_attribute_[fact.a].push_back(&fact);
    by_value_[fact.v].push_back(&fact);
  }
}

const FactTable::Group& FactTable::with_entity(Id e) const { return group(by_entity_, e); }
const FactTable::Group& FactTable::with_attribute(Id a) const { return group(by_attribute_, a); }
const FactTable::Group& FactTable::with_value(const Form& v) const { return group(by_value_, v); }

Forms FactTable::values(Id e, Id a) const {
  Forms values;
  for (const Fact* fact : with_entity(e)) {
    if (fact->a == a) values.push_back(fact->v);
  }
  std::ranges::sort(values, sorts_before);
  return values;
}

Forms FactTable::holders(Id a, const Form& v) const {
  Forms holders;
  for (const Fact* fact : with_value(v)) {
    if (fact->a == a) holders.push_back(Form::integer(fact->e));
  }
  std::ranges::sort(holders);
  return holders;
}

}  // namespace varve::reference
