#pragma once

#include <optional>
#include <vector>

#include "query/plan/readiness.h"

// Reading the body of a recursive rule with two parameters as a way from one to the other:
//   [(cousins ?a ?b) [?a :parent ?m] (cousins ?m ?n) [?b :parent ?n]]
// goes from ?a to ?m, to ?n, to ?b.
namespace varve::query {

// Clauses that relate two variables, and share no others with the rest of their body.
struct Hop {
  const Body* body = nullptr;
  ClauseList clauses;
  Var from = 0;
  Var to = 0;                    // the same as `from`, if it only filters
  const Rule* recurs = nullptr;  // if its one clause uses a rule of the body's own component

  // For one that recurs: whether it goes from the rule's second parameter to its first.
  [[nodiscard]] bool is_backwards() const { return clauses[0]->terms[0].var != from; }
};

// All of the body's clauses, as hops from the first parameter or, `backwards`, from the second.
// Nothing if the body is no such chain, computes values, or uses another recursive rule.
std::optional<std::vector<Hop>> hops_of(const Rule& rule, const Body& body, bool backwards);

// True only if both give the same pairs. Neither recurs.
bool is_same_hop(const Hop& a, const Hop& b);

}  // namespace varve::query
