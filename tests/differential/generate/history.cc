#include "differential/generate/history.h"

#include <fmt/format.h>

#include <algorithm>

#include "edn/text.h"

namespace varve::generate {
namespace {

using namespace reference;  // NOLINT(google-build-using-namespace)
using fmt::format;

std::string scalar_type(Dice& dice) {
  return dice.pick({"boolean", "long", "double", "double", "instant", "uuid", "keyword", "string",
                    "bytes", "bigint", "bigdec"});
}

bool may_be_unique(const std::string& type) {
  return type != "boolean" && type != "bytes" && type != "ref";
}

std::string attribute_map(Dice& dice, std::size_t number, const std::string& type, bool many,
                          Features& features) {
  std::string text = format("{{:db/ident :x/{}{} :db/valueType :db.type/{}", type, number, type);
  features.insert(type);
  const auto maybe = [&](int chance, const std::string& property) {
    if (!dice.percent(chance)) return;
    text += " " + property;
    features.insert(property);
  };
  maybe(many ? 100 : 0, ":db/cardinality :db.cardinality/many");
  maybe(!many && may_be_unique(type) ? 35 : 0,
        ":db/unique :db.unique/" + dice.pick({"identity", "identity", "value"}));
  maybe(type == "ref" ? 25 : 0, ":db/isComponent true");
  maybe(35, ":db/index true");
  maybe(10, ":db/noHistory true");
  return text + "}";
}

class TransactionMaker {
 public:
  TransactionMaker(Dice& dice, const Model& model, Features& features)
      : dice_(dice), model_(model), features_(features), facts_(model.facts()) {
    std::erase_if(facts_, [&](const Fact& fact) {
      return fact.a < kFirstAttribute || !model.attribute(fact.a)->members.empty();
    });
  }

  std::string make() {
    if (facts_.empty()) return new_entities(dice_.entities());
    if (dice_.percent(12)) return schema_change();
    std::string text;
    for (auto n = dice_.between(0, 4); n > 0; --n) text += operation();
    return text + (dice_.percent(30) ? new_entities(dice_.between(1, 2)) : "");
  }

 private:
  std::string noted(const char* feature, const std::string& text) {
    features_.insert(feature);
    return text;
  }

  std::string schema_change() {
    const Attribute& a = attribute();
    const bool plain = a.unique.empty() && !is_member(a);
    const auto change = [&](const char* feature, const std::string& property) {
      return noted(feature, format("[:db/add :{} {}]", a.ident, property));
    };
    const auto roll = dice_.between(0, 4);
    if (roll == 0) {
      return noted("attribute added", attribute_map(dice_, model_.attributes().size(),
                                                    scalar_type(dice_), false, features_));
    }
    if (roll == 1 && plain) {
      return change("cardinality changed",
                    format(":db/cardinality :db.cardinality/{}", a.many ? "one" : "many"));
    }
    if (roll == 2 && plain && !a.many && may_be_unique(a.type)) {
      return change("uniqueness added", ":db/unique :db.unique/identity");
    }
    return change("index added", ":db/index true");
  }

  std::string operation() {
    const Fact& fact = dice_.pick(facts_);
    const Attribute& a = *model_.attribute(fact.a);
    const std::string subject = format("{} :{}", name(fact.e), a.ident);
    switch (dice_.between(0, 11)) {
      case 0:
      case 1:
        return noted("retract", format("[:db/retract {} {}]", subject, edn::print(fact.v)));
      case 2:
        if (dice_.percent(40)) return format("[:db/retract {} {}]", subject, value(a));
        return noted("retract without value", format("[:db/retract {}]", subject));
      case 3:
        if (dice_.percent(50)) return metadata();
        return noted("retractEntity", format("[:db/retractEntity {}]", name(fact.e)));
      case 4:
        return compare_and_swap();
      case 5:
      case 6:
        return reassertion();
      case 7:
        return upsert();
      case 8:
        return entity_map(name(fact.e), 30);
      case 9:
        return format("[:db/add {} {}]", subject, value(a));
      default:
        const Attribute& other = attribute();
        return format("[:db/add {} :{} {}]", name(entity()), other.ident, value(other));
    }
  }

  std::string metadata() {
    const Attribute& a = attribute();
    if (!a.unique.empty()) return "";
    return noted("metadata", format("[:db/add \"datomic.tx\" :{} {}]", a.ident, value(a)));
  }

  std::string compare_and_swap() {
    const Attribute& a = attribute();
    if (a.many) return "";
    const Id e = entity();
    const Forms present = FactTable(facts_).values(e, a.id);
    std::string expected = present.empty() ? "nil" : edn::print(present[0]);
    if (dice_.percent(15)) expected = value(a);
    return noted("cas", format("[:db/cas {} :{} {} {}]", name(e), a.ident, expected, value(a)));
  }

  std::string reassertion() {
    const Fact& fact = dice_.pick(model_.log());
    const Attribute& a = *model_.attribute(fact.a);
    if (a.id < kFirstAttribute || !a.members.empty()) return "";
    return noted("reassert", format("[:db/add {} :{} {}]", fact.e, a.ident, edn::print(fact.v)));
  }

  std::string upsert() {
    for (const Fact& fact : facts_) {
      const Attribute& a = *model_.attribute(fact.a);
      if (a.unique != "identity" || dice_.percent(60)) continue;
      const std::string id = tempid();
      return entity_map(id, 15) +
             noted("upsert", format("[:db/add {} :{} {}]", id, a.ident, edn::print(fact.v)));
    }
    return "";
  }

  // They refer to each other, forwards too.
  std::string new_entities(std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) new_ids_.push_back(tempid());
    std::string text;
    for (const std::string& id : new_ids_) text += entity_map(id, 65);
    return text;
  }

  // `density` is each attribute's chance of being in it. It is never empty.
  std::string entity_map(const std::string& id, int density) {
    std::string text = "{:db/id " + id;
    const Attribute& certain = attribute();
    for (const Attribute& a : model_.attributes()) {
      if (!a.members.empty() || (a.id != certain.id && !dice_.percent(density))) continue;
      text += format(" :{} {}", a.ident, map_value(a));
      if (a.type == "ref" && a.many && model_.next_entity() > kFirstEntity && dice_.percent(10)) {
        text += noted("reverse key", format(" :x/_{} {}", a.ident.substr(2), entity()));
      }
    }
    return text + "}\n";
  }

  std::string map_value(const Attribute& a) {
    if (a.component && dice_.percent(20)) return noted("nested map", entity_map(tempid(), 20));
    if (!a.many) return value(a);
    std::set<std::string> values;
    for (auto n = dice_.between(1, 3); n > 0; --n) values.insert(value(a));
    const std::string items = format("{}", fmt::join(values, " "));
    return a.type != "keyword" && dice_.percent(50) ? "[" + items + "]" : "#{" + items + "}";
  }

  std::string value(const Attribute& a) {
    if (a.type != "ref") return edn::print(dice_.value(a.type, !a.unique.empty()));
    if (!new_ids_.empty() && (facts_.empty() || dice_.percent(40))) {
      return noted("tempid as value", dice_.pick(new_ids_));
    }
    return std::to_string(entity());
  }

  // By id or by lookup ref, which now and then finds nothing.
  std::string name(Id e) {
    for (const Fact& fact : facts_) {
      if (fact.e != e) continue;
      const Attribute& a = *model_.attribute(fact.a);
      if (a.unique.empty() || dice_.percent(60)) continue;
      const std::string key = dice_.percent(5) ? value(a) : edn::print(fact.v);
      return noted("lookup ref in a transaction", format("[:{} {}]", a.ident, key));
    }
    return std::to_string(e);
  }

  const Attribute& attribute() {
    const Attribute& a = dice_.pick(model_.attributes());
    return a.members.empty() ? a : attribute();
  }

  [[nodiscard]] bool is_member(const Attribute& a) const {
    return std::ranges::any_of(model_.attributes(), [&](const Attribute& tuple) {
      return std::ranges::count(tuple.members, Form::keyword(a.ident)) > 0;
    });
  }

  Id entity() { return dice_.between(kFirstEntity, model_.next_entity() - 1); }
  std::string tempid() { return format("\"t{}\"", tempids_++); }

  Dice& dice_;
  const Model& model_;
  Features& features_;
  Facts facts_;  // those that a transaction may state
  std::vector<std::string> new_ids_;
  int tempids_ = 0;
};

}  // namespace

Form schema(Dice& dice, Features& features) {
  std::vector<std::string> types = {"ref", "ref", "long", "string"};
  for (auto n = dice.between(1, 4); n > 0; --n) types.push_back(scalar_type(dice));
  dice.shuffle(types);

  std::string text;
  std::vector<std::string> singles;
  for (std::size_t i = 0; i < types.size(); ++i) {
    const bool many = dice.percent(types[i] == "ref" ? 50 : 30);
    text += attribute_map(dice, i, types[i], many, features);
    if (!many) singles.push_back(format(":x/{}{}", types[i], i));
  }
  if (singles.size() >= 2 && dice.percent(30)) {
    features.insert("tuple");
    dice.shuffle(singles);
    text += format("{{:db/ident :x/pair :db/valueType :db.type/tuple :db/tupleAttrs [{} {}] {}}}",
                   singles[0], singles[1], dice.pick({"", ":db/index true"}));
  }
  return edn::read("[" + text + "]").value();
}

Form transaction(Dice& dice, const Model& model, Features& features) {
  return edn::read("[" + TransactionMaker(dice, model, features).make() + "]").value();
}

}  // namespace varve::generate
