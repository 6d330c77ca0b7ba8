#include "query/plan/tail_calls.h"

namespace varve::query {
namespace {

Result<bool> is_tail_call(const Adornment& use, const Body& body, const Clause& call,
                          Readiness& readiness) {
  if (call.as<Invocation>()->rule != use.rule) return false;
  const VarSet passed = first_variables(use.rule->arity) & ~use.given;
  ClauseList others = clauses_of(body);
  std::erase(others, &call);
  for (const Clause* other : others) {
    if (recurs(*use.rule, *other) || (other->variables & passed).any()) return false;
  }
  VarSet bound = use.given;
  VARVE_TRY(readiness.take_runnable(others, bound));
  for (std::size_t place = 0; place < call.terms.size(); ++place) {
    const Term& term = call.terms[place];
    if (!(use.given[place] ? term.is_in(bound) : term.is_variable() && term.var == place))
      return false;
  }
  return others.empty();
}

}  // namespace

const Clause* recursive_use(const Rule& rule, const Body& body) {
  for (const Clause& clause : body.clauses) {
    if (recurs(rule, clause)) return &clause;
  }
  return nullptr;
}

Result<bool> has_only_tail_calls(const Adornment& use, Readiness& readiness) {
  const Rule& rule = *use.rule;
  if (!rule.recursive || use.given.none()) return false;
  for (const Body& body : rule.bodies) {
    if (body.names.size() + use.given.count() > kMaxVariables) return false;
    const Clause* call = recursive_use(rule, body);
    if (call == nullptr) continue;
    VARVE_ASSIGN(const bool is_tail, is_tail_call(use, body, *call, readiness));
    if (!is_tail) return false;
  }
  return true;
}

}  // namespace varve::query
