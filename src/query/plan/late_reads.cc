#include "query/plan/late_reads.h"

#include <algorithm>

#include "query/plan/distinctness.h"

namespace varve::query {
namespace {

// [?e :attribute ?v], where an entity has one value at most.
bool reads_one_value(const Clause& clause) {
  const Pattern* pattern = clause.as<Pattern>();
  const auto& terms = clause.terms;
  return pattern != nullptr && pattern->single && terms[kE].is_variable() &&
         terms[kV].is_variable() && terms[kTx].is_blank() && terms[kAdded].is_blank();
}

}  // namespace

VarSet group_keys(const Program& program) {
  VarSet keys;
  for (const FindElement& element : program.find) {
    if (element.aggregate == Aggregate::kNone) keys.set(element.var);
  }
  return keys;
}

// A value gives way to its entity where each fixes the other, and nothing else uses the value.
LateReads find_late_reads(const Program& program) {
  LateReads reads{.early = clauses_of(program.where), .keys = group_keys(program)};
  VarSet held = program.wanted & ~reads.keys;
  for (const FindElement& element : program.find) {
    if (element.aggregate != Aggregate::kNone) held.set(element.var);
  }
  Distinctness dependencies({});
  for (const Clause* clause : reads.early) {
    if (reads_one_value(*clause)) dependencies.add(*clause, {});
  }
  const VarSet fixed = dependencies.fixed_by(reads.keys);
  const auto can_wait = [&](const Clause* clause) {
    if (!reads_one_value(*clause)) return false;
    VarSet others;
    for (const Clause* other : reads.early) {
      if (other != clause) others |= other->variables;
    }
    const Var e = clause->terms[kE].var;
    const Var v = clause->terms[kV].var;
    return fixed[e] && others[e] && reads.keys[v] && !others[v] && !held[v];
  };
  while (true) {
    const auto found = std::ranges::find_if(reads.early, can_wait);
    if (found == reads.early.end()) break;
    reads.keys.reset((*found)->terms[kV].var).set((*found)->terms[kE].var);
    reads.late.push_back(*found);
    reads.early.erase(found);
  }
  reads.wanted = held | reads.keys;
  return reads;
}

}  // namespace varve::query
