// Terms, patterns, predicates and functions.
#include "differential/generate/clauses.h"

#include <fmt/format.h>

#include <algorithm>

#include "edn/text.h"

namespace varve::generate {

using fmt::format;
using reference::Attribute;
using reference::Fact;

std::string names_of(const Variables& variables) {
  std::string text;
  for (const Variable& variable : variables) text += variable.name + " ";
  return text;
}

bool is_ordered(const Variable& variable) {
  return variable.type != "any" && variable.type != "tuple" && variable.type != "bytes";
}

std::string ClauseMaker::noted(const char* feature, const std::string& text) {
  features_.insert(feature);
  return text;
}

const Attribute* ClauseMaker::attribute(const std::string& type) {
  std::vector<const Attribute*> suitable;
  for (const Attribute& a : model_.attributes()) {
    if (type.empty() || a.type == type) suitable.push_back(&a);
  }
  return suitable.empty() ? nullptr : dice_.pick(suitable);
}

std::optional<Variable> ClauseMaker::bound(const Scope& scope, const std::string& type) {
  Variables suitable = scope.bound;
  std::erase_if(suitable, [&](const Variable& variable) { return variable.type != type; });
  if (suitable.empty()) return std::nullopt;
  return dice_.pick(suitable);
}

Variable ClauseMaker::unused(const Scope& scope, const std::string& type) {
  const std::string taken = names_of(scope.bound) + names_of(scope.pending);
  for (int n = 0;; ++n) {
    const std::string name = format("?{}{}", type == "ref" ? 'e' : 'v', n);
    if (!taken.contains(name + " ")) return {name, type};
  }
}

std::string ClauseMaker::fresh(Scope& scope, const std::string& type) {
  if (scope.closed) return "_";
  scope.bound.push_back(unused(scope, type));
  return scope.bound.back().name;
}

std::string ClauseMaker::entity() {
  return std::to_string(dice_.between(reference::kFirstEntity, model_.next_entity()));
}

std::string ClauseMaker::constant(const std::string& type) {
  if (type == "tx") return format("#tx {}", dice_.between(1, model_.basis() + 1));
  const bool lookup = type == "ref" && !two_sources_ && dice_.percent(40);
  for (int tries = dice_.percent(90) ? 40 : 0; tries > 0; --tries) {
    const Fact& fact = dice_.pick(model_.log());
    const Attribute& a = *model_.attribute(fact.a);
    if (fact.a < reference::kFirstAttribute) continue;
    if (lookup && !a.unique.empty()) {
      return noted("lookup ref in a query", format("[:{} {}]", a.ident, edn::print(fact.v)));
    }
    if (a.type == type && type != "ref") return edn::print(fact.v);
  }
  if (type == "ref") return dice_.pick({"", "#eid "}) + entity();
  return type == "tuple" ? "[nil nil]" : edn::print(dice_.value(type));
}

// `reuse` is the chance of a variable that is bound already.
std::string ClauseMaker::term(Scope& scope, const std::string& type, int reuse) {
  if (const auto known = bound(scope, type); known && dice_.percent(reuse)) return known->name;
  if (dice_.percent(12)) return noted("constant", constant(type));
  return dice_.percent(10) ? noted("blank", "_") : fresh(scope, type);
}

std::string ClauseMaker::operand(const Scope& scope, const std::string& type) {
  if (const auto known = bound(scope, type); known && dice_.percent(30)) return known->name;
  return type == "ref" ? entity() : constant(type);
}

std::string ClauseMaker::source(const Scope& scope) {
  return two_sources_ && !scope.sourced && dice_.percent(40) ? noted("second source", "$b ") : "";
}

std::string ClauseMaker::database(const Scope& scope) { return source(scope).empty() ? "$" : "$b"; }

std::string ClauseMaker::any_clause(Scope& scope) {
  const auto roll = dice_.between(0, scope.depth < 2 ? 19 : 12);
  if (roll < 6 || scope.bound.empty()) return pattern(scope);
  const Variable variable = dice_.pick(scope.bound);
  if (roll < 9) return predicate(scope, variable);
  if (roll < 12) return scope.closed ? predicate(scope, variable) : function(scope, variable);
  if (roll < 13) return variable.type == "ref" ? open_attribute(scope, variable) : pattern(scope);
  if (roll < 15) return negation(scope);
  return roll < 17 ? disjunction(scope) : rule_call(scope);
}

std::string ClauseMaker::pattern(Scope& scope) {
  if (const auto tx = bound(scope, "tx"); tx && dice_.percent(25)) {
    const std::string instant = fresh(scope, "instant");
    return format("[{}{} :db/txInstant {}]", source(scope), tx->name, instant);
  }
  const Attribute& a = *attribute(dice_.percent(25) ? "ref" : "");
  if (a.type == "ref" && !scope.closed && dice_.percent(8)) {
    const std::string e = fresh(scope, "ref");
    return noted("repeated variable", finish_pattern(scope, e, ":" + a.ident, e));
  }
  const std::string e = term(scope, "ref", 80);
  const std::string v = term(scope, a.type, a.type == "ref" ? 10 : 25);
  return finish_pattern(scope, e, ":" + a.ident, v);
}

std::string ClauseMaker::range(Scope& scope) {
  const Attribute* a = dice_.extreme() && dice_.percent(50) ? attribute("double") : nullptr;
  if (a == nullptr) a = attribute();
  const std::string e = fresh(scope, "ref");
  const Variable v{fresh(scope, a->type), a->type};
  std::string text = finish_pattern(scope, e, ":" + a->ident, v.name);
  for (auto n = dice_.percent(30) ? 2 : 1; n > 0; --n) text += predicate({}, v);
  return noted("range", text);
}

std::string ClauseMaker::finish_pattern(Scope& scope, const std::string& e, const std::string& a,
                                        const std::string& v) {
  std::string text = format("[{}{} {}", source(scope), e, a);
  if (!dice_.percent(history_ ? 40 : 12)) {
    return text + (v == "_" && dice_.percent(50) ? "]" : " " + v + "]");
  }
  text += noted("tx position", format(" {} {}", v, term(scope, "tx", 30)));
  if (dice_.percent(50)) text += noted("added position", " " + term(scope, "boolean", 15));
  return text + "]";
}

std::string ClauseMaker::open_attribute(Scope& scope, const Variable& e) {
  features_.insert("variable attribute");
  const auto known = bound(scope, "attribute");
  const std::string a = known && dice_.percent(50) ? known->name : fresh(scope, "attribute");
  if (dice_.percent(30)) return finish_pattern(scope, fresh(scope, "ref"), a, e.name);
  const auto any = bound(scope, "any");
  const std::string v = any && dice_.percent(50) ? any->name : fresh(scope, "any");
  std::string text = finish_pattern(scope, e.name, a, v);
  if (a == "_" || dice_.percent(60)) return text;
  return text + format("[{} :db/ident {}]", a, fresh(scope, "keyword"));
}

std::string ClauseMaker::mention(Scope& scope, const Variable& variable) {
  const auto same = [&](const Variable& other) { return other.name == variable.name; };
  const bool pending = std::ranges::any_of(scope.pending, same);
  const Attribute* a = attribute(variable.type);
  if (!pending && (a == nullptr || dice_.percent(variable.type == "ref" ? 10 : 50))) {
    return predicate(scope, variable);
  }
  std::string text;
  if (variable.type == "ref" && dice_.percent(65)) {
    a = attribute();
    text = finish_pattern(scope, variable.name, ":" + a->ident, term(scope, a->type, 20));
  } else {
    text = finish_pattern(scope, term(scope, "ref", 75), ":" + a->ident, variable.name);
  }
  if (std::erase_if(scope.pending, same) > 0) scope.bound.push_back(variable);
  return text;
}

std::string ClauseMaker::predicate(const Scope& scope, const Variable& variable) {
  const auto& [name, type] = variable;
  features_.insert("predicate");
  if (type == "any" || type == "attribute") return format("[(!= {} \"a\")]", name);
  if (dice_.percent(35)) {
    if (type == "long") {
      return format("[({} {})]", dice_.pick({"even?", "odd?", "zero?", "pos?", "neg?"}), name);
    }
    if (type == "boolean") return format("[({} {})]", dice_.pick({"true?", "false?"}), name);
    if (type == "string") {
      const std::string test = dice_.pick({"starts-with?", "ends-with?", "includes?"});
      return format("[({} {} {})]", test, name, operand(scope, type));
    }
  }
  if (type == "ref" && !history_ && dice_.percent(50)) {
    const std::string a = attribute()->ident;
    return noted("missing?", format("[(missing? {} {} :{})]", database(scope), name, a));
  }
  if (type == "tuple") return format("[(= {0} {0})]", name);

  const bool mixed = (type == "long" || type == "double") && dice_.percent(20);
  const std::string other = operand(scope, !mixed ? type : type == "long" ? "double" : "long");
  if (!is_ordered(variable) || dice_.percent(25)) {
    return format("[({} {} {})]", dice_.pick({"=", "!=", "!="}), name, other);
  }
  const std::string test = dice_.pick({"<", "<=", ">", ">="});
  if (dice_.percent(12)) return format("[({} {} {} {})]", test, other, name, operand(scope, type));
  return dice_.percent(70) ? format("[({} {} {})]", test, name, other)
                           : format("[({} {} {})]", test, other, name);
}

std::string ClauseMaker::function(Scope& scope, const Variable& variable) {
  const auto& [name, type] = variable;
  features_.insert("function");
  if (type == "ref" && !history_ && dice_.percent(70)) return attribute_function(scope, variable);
  const auto yields = [&](const std::string& result, const std::string& call) {
    const auto known = bound(scope, result);
    if (known && dice_.percent(15)) {
      return noted("function into a bound variable", format("[({}) {}]", call, known->name));
    }
    return format("[({}) {}]", call, fresh(scope, result));
  };
  if (type == "long" && !dice_.extreme()) {
    const std::string unary = dice_.pick({"inc", "dec", "abs"});
    const std::string division = dice_.pick({"quot", "rem", "mod"});
    const std::string binary = dice_.pick({"+", "-", "*", "min", "max"});
    if (dice_.percent(25)) return yields(type, format("{} {}", unary, name));
    if (dice_.percent(25)) return yields(type, format("{} {} 3", division, name));
    if (dice_.percent(15)) return yields("any", format("/ {} 2", name));
    return yields(type, format("{} {} {}", binary, name, operand(scope, type)));
  }
  if (type == "double" && !dice_.extreme()) {
    return yields(type, format("{} {} {}", dice_.pick({"+", "-"}), name, operand(scope, "long")));
  }
  if (type == "string" && !dice_.extreme()) {
    if (dice_.percent(30)) return yields("long", "count " + name);
    if (dice_.percent(40)) return yields(type, "upper-case " + name);
    return yields(type, format("str {} {}", name, operand(scope, dice_.pick({"string", "long"}))));
  }
  if (dice_.percent(30)) return ground(scope);
  if (type == "tuple") return format("[(untuple {}) [_ {}]]", name, fresh(scope, "any"));
  if (dice_.percent(50)) return yields(type, "identity " + name);
  const std::string other = dice_.pick(scope.bound).name;
  if (type == "any" || bound(scope, "any") || bound(scope, "tuple")) return ground(scope);
  return format("[(tuple {} {}) {}]", name, other, fresh(scope, "any"));
}

std::string ClauseMaker::attribute_function(Scope& scope, const Variable& e) {
  const Attribute& a = *attribute();
  const Attribute& b = *attribute();
  if (a.many || b.many || a.type == "tuple") return ground(scope);
  const std::string subject = format("{} {} :{}", database(scope), e.name, a.ident);
  if (dice_.percent(25)) {
    const std::string v = fresh(scope, a.type == b.type ? a.type : "any");
    return noted("get-some", format("[(get-some {} :{}) [_ {}]]", subject, b.ident, v));
  }
  const std::string fallback = a.type == "ref" ? entity() : constant(a.type);
  return noted("get-else",
               format("[(get-else {} {}) {}]", subject, fallback, fresh(scope, a.type)));
}

std::string ClauseMaker::ground(Scope& scope) {
  const std::string type = dice_.pick({"long", "string"});
  const std::string values = format("[{} {}]", constant(type), constant(type));
  const auto known = bound(scope, type);
  const std::string v = known && dice_.percent(50) ? known->name : fresh(scope, type);
  if (dice_.percent(50)) return format("[(ground {}) [{} ...]]", values, v);
  return format("[(ground [{0} {0}]) [[{1} {2}]]]", values, v, fresh(scope, type));
}

}  // namespace varve::generate
