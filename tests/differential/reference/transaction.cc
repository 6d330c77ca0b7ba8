#include "differential/reference/transaction.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace varve::reference {
namespace {

struct Refusal : std::exception {};

void require(bool condition) {
  if (!condition) throw Refusal();
}

struct Operation {
  std::string name;  // "db/add", ...
  Form e;
  const Attribute* a = nullptr;
  Form v;
  Form expected;  // by a cas
};

using Identity = std::pair<Id, Form>;  // an attribute and its value
using Triple = std::tuple<Id, Id, Form>;

class Transaction {
 public:
  explicit Transaction(const Model& model) : model_(model), before_(model.facts()) {}

  Committed run(const Form& forms) {
    for (const Form& form : forms.items()) read(form);
    resolve_tempids();
    for (const Operation& operation : operations_) expand(operation);

    std::set<Triple> after = apply();
    derive_tuples(after);
    const Facts facts = as_facts(after);
    for (const Attribute& attribute : model_.attributes()) require(obeys(facts, attribute));
    return {difference(after), ids_};
  }

 private:
  void read(const Form& form) {
    if (form.is(Kind::kMap)) {
      read_map(form);
      return;
    }
    const auto items = form.items();
    Operation operation{items[0].text(), items[1]};
    if (items.size() > 2) operation.a = model_.attribute(items[2].text());
    if (items.size() > 3) operation.v = items.back();
    if (items.size() > 4) operation.expected = items[3];
    operations_.push_back(operation);
  }

  void read_map(const Form& map) {
    const Form& e = *map.find("db/id");
    for (std::size_t i = 0; i < map.items().size(); i += 2) {
      const Form& key = map.items()[i];
      const Form& value = map.items()[i + 1];
      if (key.is_keyword("db/id")) continue;
      if (const std::string forward = forward_name(key); !forward.empty()) {
        operations_.push_back({"db/add", value, model_.attribute(forward), e});
        continue;
      }
      const Attribute* a = model_.attribute(key.text());
      const bool several = value.is(Kind::kSet) || (value.is(Kind::kVector) && a->many);
      for (const Form& v : several ? value.items() : std::span(&value, 1)) {
        operations_.push_back({"db/add", e, a, v.is(Kind::kMap) ? *v.find("db/id") : v});
        if (v.is(Kind::kMap)) read_map(v);
      }
    }
  }

  // Upserts come first. Tempids that state the same new identity are one entity.
  void resolve_tempids() {
    std::vector<std::string> in_order;
    for (const auto& [name, e, a, v, expected] : operations_) {
      if (name != "db/add" || !e.is(Kind::kString)) continue;
      in_order.push_back(e.text());
      if (a->unique != "identity") continue;
      claimants_[{a->id, v}].push_back(e.text());
      claims_[e.text()].emplace_back(a->id, v);
    }
    if (std::ranges::count(in_order, "datomic.tx") > 0) {
      identify("datomic.tx", kFirstTransaction + model_.basis() + 1);
    }
    for (const auto& [identity, tempids] : claimants_) {
      for (const Form& holder : before_.holders(identity.first, identity.second)) {
        identify(tempids[0], holder.as_long());
      }
    }
    Id next = model_.next_entity();
    for (const std::string& tempid : in_order) {
      if (!ids_.contains(tempid)) identify(tempid, next++);
    }
  }

  void identify(const std::string& tempid, Id e) {
    const auto [known, is_new] = ids_.emplace(tempid, e);
    require(known->second == e);
    if (!is_new) return;
    for (const Identity& identity : claims_[tempid]) {
      for (const std::string& other : claimants_[identity]) identify(other, e);
    }
  }

  // One, or none for a lookup ref that finds nothing.
  [[nodiscard]] Forms entities(const Form& form) const {
    if (form.is(Kind::kVector)) {
      return before_.holders(model_.attribute(form.items()[0].text())->id, form.items()[1]);
    }
    if (form.is(Kind::kString)) {
      require(ids_.contains(form.text()));
      return {Form::integer(ids_.at(form.text()))};
    }
    require(form.as_long() < model_.next_entity());
    require(form.as_long() >= kFirstEntity || form.as_long() <= kFirstTransaction + model_.basis());
    return {form};
  }

  [[nodiscard]] Id entity(const Form& form) const {
    const Forms found = entities(form);
    require(!found.empty());
    return found[0].as_long();
  }

  [[nodiscard]] Form value(const Attribute& a, const Form& v) const {
    return a.type == "ref" && !v.is(Kind::kNil) ? Form::integer(entity(v)) : v;
  }

  void expand(const Operation& operation) {
    if (operation.name == "db/retractEntity") {
      for (const Form& e : entities(operation.e)) retract_entity(e.as_long());
      return;
    }
    const Id e = entity(operation.e);
    const Attribute& a = *operation.a;
    const Form v = value(a, operation.v);
    const Forms present = before_.values(e, a.id);
    if (operation.name == "db/retract") {
      for (const Form& old : v.is(Kind::kNil) ? present : Forms{v}) {
        (v.is(Kind::kNil) ? cleared_ : retracted_).insert({e, a.id, old});
      }
      return;
    }
    if (operation.name == "db/cas") {
      require(!a.many && value(a, operation.expected) == (present.empty() ? Form() : present[0]));
    }
    asserted_.insert({e, a.id, v});
    if (!a.many && !present.empty() && present[0] != v) retracted_.insert({e, a.id, present[0]});
  }

  void retract_entity(Id e) {
    require(e >= kFirstEntity);  // a transaction keeps its instant
    for (const Fact& fact : before_.all()) {
      const Attribute& a = *model_.attribute(fact.a);
      if (fact.e != e && (a.type != "ref" || fact.v.as_long() != e)) continue;
      cleared_.insert({fact.e, fact.a, fact.v});
      if (fact.e == e && a.component && removed_.insert(fact.v.as_long()).second) {
        retract_entity(fact.v.as_long());
      }
    }
  }

  [[nodiscard]] std::set<Triple> apply() const {
    std::set<Triple> after = asserted_;
    for (const Fact& fact : before_.all()) {
      if (!cleared_.contains({fact.e, fact.a, fact.v})) after.insert({fact.e, fact.a, fact.v});
    }
    for (const Triple& triple : retracted_) {
      require(!asserted_.contains(triple));
      after.erase(triple);
    }
    return after;
  }

  void derive_tuples(std::set<Triple>& after) const {
    for (const Attribute& tuple : model_.attributes()) {
      if (tuple.members.empty()) continue;
      std::erase_if(after, [&](const Triple& triple) { return std::get<1>(triple) == tuple.id; });
      std::map<Id, Forms> values;
      for (std::size_t i = 0; i < tuple.members.size(); ++i) {
        const Id member = model_.attribute(tuple.members[i].text())->id;
        for (const auto& [e, a, v] : after) {
          if (a == member) values.try_emplace(e, tuple.members.size()).first->second[i] = v;
        }
      }
      for (const auto& [e, items] : values) after.insert({e, tuple.id, Form::vector(items)});
    }
  }

  [[nodiscard]] Facts as_facts(const std::set<Triple>& triples) const {
    Facts facts;
    for (const auto& [e, a, v] : triples) facts.push_back({e, a, v, model_.basis() + 1});
    return facts;
  }

  [[nodiscard]] Facts difference(std::set<Triple> after) const {
    Facts gone;
    for (const Fact& fact : before_.all()) {
      if (after.erase({fact.e, fact.a, fact.v}) == 0) {
        gone.push_back({fact.e, fact.a, fact.v, model_.basis() + 1, false});
      }
    }
    Facts changes = as_facts(after);
    changes.insert(changes.end(), gone.begin(), gone.end());
    return changes;
  }

  const Model& model_;
  const FactTable before_;
  std::vector<Operation> operations_;
  std::map<Identity, std::vector<std::string>> claimants_;
  std::map<std::string, std::vector<Identity>> claims_;
  std::map<std::string, Id> ids_;
  std::set<Triple> asserted_;
  std::set<Triple> retracted_;
  std::set<Triple> cleared_;  // wholesale, which spares what the transaction asserts
  std::set<Id> removed_;
};

}  // namespace

std::optional<Committed> effect_of(const Form& forms, const Model& model) {
  try {
    return Transaction(model).run(forms);
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

}  // namespace varve::reference
