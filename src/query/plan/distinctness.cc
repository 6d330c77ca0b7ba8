#include "query/plan/distinctness.h"

#include <algorithm>

namespace varve::query {

// Says whether the pattern's variables tell its datoms apart.
bool Distinctness::add_pattern(const Clause& clause) {
  const Pattern& pattern = *clause.as<Pattern>();
  bool identified = false;
  const auto add_key = [&](std::initializer_list<Place> places) {
    VarSet key;
    for (const Place place : places) {
      const Term& term = clause.terms[place];
      if (term.is_blank()) return;
      if (term.is_variable()) key.set(term.var);
    }
    functions_.emplace_back(key, clause.variables);
    identified = true;
  };
  if (pattern.single) add_key({kE});
  if (pattern.unique) add_key({kV});
  if (pattern.db->is_history()) {
    add_key({kE, kA, kV, kTx});
  } else if (!identified) {
    add_key({kE, kA, kV});
  }
  return identified;
}

void Distinctness::add(const Clause& clause, const VarSet& fresh) {
  bool identified = std::ranges::none_of(clause.terms, &Term::is_blank);
  if (clause.as<Pattern>() != nullptr) identified = add_pattern(clause);
  if (const Call* call = clause.as<Call>()) {
    identified = !call->shape.many;
    if (identified) functions_.emplace_back(clause.needs, clause.variables);
  }
  identity_ |= fresh;
  repeats_ |= fresh.any() && !identified;
}

VarSet Distinctness::fixed_by(VarSet columns) const {
  for (VarSet before = ~columns; before != columns;) {
    before = columns;
    for (const auto& [from, to] : functions_) {
      if ((from & ~columns).none()) columns |= to;
    }
  }
  return columns;
}

bool Distinctness::holds_for(const VarSet& columns) const {
  return !repeats_ && (identity_ & ~fixed_by(columns)).none();
}

void Distinctness::restore(const VarSet& columns) {
  identity_ = columns;
  repeats_ = false;
}

}  // namespace varve::query
