// Negation, disjunction and rules.
#include <fmt/format.h>

#include <algorithm>

#include "differential/generate/clauses.h"

namespace varve::generate {

using fmt::format;

Variables ClauseMaker::some_bound(const Scope& scope) {
  Variables some = scope.bound;
  dice_.shuffle(some);
  some.resize(std::min<std::size_t>(some.size(), dice_.percent(70) ? 1 : 2));
  return some;
}

// Clauses that use every variable of the scope.
std::string ClauseMaker::body(Scope scope) {
  Variables all = scope.bound;
  all.insert(all.end(), scope.pending.begin(), scope.pending.end());
  std::string text;
  for (const Variable& variable : all) {
    if (!text.contains(variable.name) || dice_.percent(20)) text += mention(scope, variable);
  }
  return text + (dice_.percent(35) ? any_clause(scope) : "");
}

std::string ClauseMaker::negation(const Scope& scope) {
  const std::string prefix = source(scope);
  const Scope inner{.bound = some_bound(scope),
                    .closed = dice_.percent(50),
                    .sourced = scope.sourced || !prefix.empty(),
                    .depth = scope.depth + 1};
  if (inner.closed) return noted("not", format("({}not {})", prefix, body(inner)));
  return noted("not-join",
               format("({}not-join [{}] {})", prefix, names_of(inner.bound), body(inner)));
}

std::string ClauseMaker::disjunction(Scope& scope) {
  const std::string prefix = source(scope);
  Scope inner{.bound = some_bound(scope),
              .closed = dice_.percent(50),
              .sourced = scope.sourced || !prefix.empty(),
              .depth = scope.depth + 1};
  if (!scope.closed && dice_.percent(50)) {
    inner.pending.push_back(unused(scope, attribute()->type));
    scope.bound.push_back(inner.pending[0]);
    if (dice_.percent(20)) inner.bound.clear();
  }
  std::string branches;
  for (auto n = dice_.between(2, 3); n > 0; --n) branches += format("(and {})", body(inner));
  if (inner.closed) return noted("or", format("({}or {})", prefix, branches));
  return noted("or-join", format("({}or-join [{}{}] {})", prefix, names_of(inner.bound),
                                 names_of(inner.pending), branches));
}

std::string ClauseMaker::rule_call(Scope& scope) {
  if (finished_rules_.empty() || dice_.percent(70)) {
    const int depth = scope.depth + 1;
    const Rule made = dice_.percent(55) ? recursive_rule(depth) : plain_rule(depth);
    finished_rules_.push_back(made);
  }
  const Rule rule = dice_.percent(70) ? finished_rules_.back() : dice_.pick(finished_rules_);
  std::string args;
  for (const Variable& parameter : rule.head) {
    const bool first = args.empty();
    args += " " + (first && rule.needs_first ? operand(scope, parameter.type)
                                             : term(scope, parameter.type, first ? 60 : 20));
  }
  return noted("rule", format("({}{}{})", source(scope), rule.name, args));
}

ClauseMaker::Rule ClauseMaker::plain_rule(int depth) {
  Rule rule{.name = format("r{}", rule_count_++), .needs_first = dice_.percent(30)};
  Scope scope{.sourced = true, .depth = depth};
  for (auto n = dice_.between(1, 3); n > 0; --n) {
    const std::string type = dice_.percent(50) ? "ref" : attribute()->type;
    rule.head.push_back(unused(scope, type));
    (rule.needs_first && scope.bound.empty() ? scope.bound : scope.pending)
        .push_back(rule.head.back());
  }
  std::string first = names_of(scope.bound);
  if (rule.needs_first && dice_.percent(50)) first = noted("required binding", "[" + first + "]");
  for (auto n = dice_.between(1, 2); n > 0; --n) {
    const std::string clauses = body(scope);
    rules_ += format("[({} {}{}) {}]\n", rule.name, first, names_of(scope.pending), clauses);
  }
  return rule;
}

// One step in a graph, perhaps with a condition on one of its ends.
std::string ClauseMaker::edge(const std::string& from, const std::string& to, int depth) {
  const bool forwards = dice_.percent(75);
  const std::string text =
      format("[{} :{} {}]", forwards ? from : to, attribute("ref")->ident, forwards ? to : from);
  Scope scope{
      .bound = {{from, "ref"}, {to, "ref"}}, .closed = true, .sourced = true, .depth = depth};
  return dice_.percent(20) ? text + any_clause(scope) : text;
}

ClauseMaker::Rule ClauseMaker::recursive_rule(int depth) {
  Rule rule{.name = format("r{}", rule_count_++), .head = {{"?a", "ref"}, {"?b", "ref"}}};
  const std::string base = edge("?a", "?b", depth);
  const std::string left = edge("?a", "?m", depth);
  const std::string right = edge("?n", "?b", depth);
  const auto define = [&](const char* feature, const std::string& definitions) {
    rules_ += noted(feature, format(fmt::runtime(definitions), rule.name, base, left, right));
  };
  const std::string start = "[({0} ?a ?b) {1}]\n";
  switch (dice_.between(0, 7)) {
    case 0:
      define("right recursion", start + "[({0} ?a ?b) {2} ({0} ?m ?b)]\n");
      break;
    case 1:
      define("left recursion", start + "[({0} ?a ?b) ({0} ?a ?n) {3}]\n");
      break;
    case 2:
      define("double recursion", start + "[({0} ?a ?b) ({0} ?a ?m) ({0} ?m ?b)]\n");
      break;
    case 3:
      define("same generation", start + "[({0} ?a ?b) {2} ({0} ?m ?n) {3}]\n");
      break;
    case 4:
      define("mutual recursion", start + "[({0} ?a ?b) {2} ({0}-twin ?m ?b)]\n" +
                                     "[({0}-twin ?a ?b) ({0} ?a ?n) {3}]\n");
      break;
    case 5:
      define("swapped recursion",
             start + "[({0} ?a ?b) ({0} ?b ?a)]\n[({0} ?a ?b) {2} ({0} ?b ?m)]\n");
      break;
    case 6:
      define("recursion inside or",
             "[({0} ?a ?b) (or-join [?a ?b] (and {1}) (and {2} ({0} ?m ?b)))]\n");
      break;
    default:
      rule.head.push_back({"?d", "long"});
      define("counting recursion",
             "[({0} ?a ?b ?d) {1} [(ground 1) ?d]]\n"
             "[({0} ?a ?b ?d) {2} ({0} ?m ?b ?c) [(< ?c 3)] [(inc ?c) ?d]]\n");
  }
  return rule;
}

}  // namespace varve::generate
