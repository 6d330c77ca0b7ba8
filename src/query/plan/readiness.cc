#include "query/plan/readiness.h"

#include <fmt/core.h>

#include <algorithm>

#include "query/plan/plan.h"
#include "query/syntax/forms.h"

namespace varve::query {
namespace {

std::unexpected<Error> unbound_in(const Body& body, const edn::Form& form, const VarSet& missing) {
  const std::string_view name = body.names[members(missing).front()];
  return fail(Code::kInvalid,
              fmt::format("{} is used in {} but nothing binds it", name, edn::excerpt(form)),
              place_of(form), fmt::format("bind {} in a pattern, or list it under :in", name));
}

}  // namespace

bool Adornment::operator<(const Adornment& other) const {
  if (rule != other.rule) return rule->id < other.rule->id;
  for (std::size_t place = 0; place < rule->arity; ++place) {
    if (given[place] != other.given[place]) return other.given[place];
  }
  return false;
}

ClauseList clauses_of(const Body& body) {
  ClauseList clauses;
  clauses.reserve(body.clauses.size());
  for (const Clause& clause : body.clauses) clauses.push_back(&clause);
  std::ranges::stable_sort(clauses,
                           [](const Clause* a, const Clause* b) { return *a->form < *b->form; });
  return clauses;
}

Result<bool> Readiness::can_run(const Clause& clause, const VarSet& bound) {
  if ((clause.needs & ~bound).any()) return false;
  const auto* invocation = clause.as<Invocation>();
  if (invocation == nullptr) return true;
  return can_solve({invocation->rule, known_places(clause, bound)});
}

Result<ClauseList> Readiness::take_runnable(ClauseList& waiting, VarSet& bound) {
  ClauseList runnable;
  runnable.reserve(waiting.size());
  for (bool progress = true; progress;) {
    VARVE_TRY(budget_.tick(waiting.size()));
    for (const Clause*& clause : waiting) {
      VARVE_ASSIGN(const bool ready, can_run(*clause, bound));
      if (!ready) continue;
      bound |= clause->variables;
      runnable.push_back(std::exchange(clause, nullptr));
    }
    progress = std::erase(waiting, nullptr) > 0;
  }
  return runnable;
}

Result<bool> Readiness::can_solve(const Adornment& use) {
  const Rule& rule = *use.rule;
  if ((rule.required & ~use.given).any()) return false;
  if (const auto [found, is_new] = known_.emplace(use, true); !is_new) return found->second;
  if (++depth_ > budget_.limits().max_nesting)
    return too_deep("rules", budget_.limits(), *rule.form);
  const std::size_t before = believed_.size();
  believed_.push_back(use);
  bool solvable = true;
  for (auto body = rule.bodies.begin(); solvable && body != rule.bodies.end(); ++body) {
    ClauseList waiting = clauses_of(*body);
    VarSet bound = use.given;
    VARVE_TRY(take_runnable(waiting, bound));
    solvable = waiting.empty() && (first_variables(rule.arity) & ~bound).none();
  }
  --depth_;
  if (solvable) return true;
  for (; believed_.size() > before; believed_.pop_back()) known_.erase(believed_.back());
  return known_[use] = false;
}

Status Readiness::check(const Body& body, VarSet bound, const VarSet& wanted) {
  ClauseList waiting = clauses_of(body);
  VARVE_TRY(take_runnable(waiting, bound));
  if (!waiting.empty()) return blame(body, waiting, bound);
  const VarSet missing = wanted & ~bound;
  if (missing.none()) return {};
  const std::string_view name = body.names[members(missing).front()];
  return bad_form(*body.form, fmt::format("does not bind {}", name),
                  fmt::format("bind {} there, or before it is used", name));
}

// Prefers a clause that waits for a variable which no other waiting clause would bind.
Status Readiness::blame(const Body& body, const ClauseList& stuck, const VarSet& bound) {
  VarSet promised = bound;
  for (const Clause* clause : stuck) promised |= clause->variables & ~clause->needs;
  for (const Clause* clause : stuck) {
    const VarSet missing = clause->needs & ~promised;
    if (missing.any()) return unbound_in(body, *clause->form, missing);
  }
  for (const Clause* clause : stuck) {
    if ((clause->needs & ~bound).any()) continue;
    const Rule& rule = *clause->as<Invocation>()->rule;
    const VarSet given = known_places(*clause, bound);
    if ((rule.required & ~given).any())
      return bad_form(*clause->form, "has _ for a required argument");
    if (std::ranges::count(blamed_, &rule) > 0) continue;
    blamed_.push_back(&rule);
    for (const Body& inner : rule.bodies)
      VARVE_TRY(check(inner, given, first_variables(rule.arity)));
  }
  const Clause& clause = *stuck.front();
  const VarSet missing = (clause.needs.any() ? clause.needs : clause.variables) & ~bound;
  if (missing.none()) return bad_form(*clause.form, "needs more of its arguments to be bound");
  return unbound_in(body, *clause.form, missing);
}

}  // namespace varve::query
