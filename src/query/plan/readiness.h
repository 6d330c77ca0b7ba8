#pragma once

#include <map>
#include <span>
#include <vector>

#include "query/syntax/program.h"

namespace varve::query {

// A rule, and which of its parameters a caller gives.
struct Adornment {
  const Rule* rule = nullptr;
  VarSet given;

  bool operator<(const Adornment& other) const;
};

using ClauseList = std::vector<const Clause*>;

// In an order that does not depend on how they were written.
ClauseList clauses_of(const Body& body);

// Decides which clauses can run, given what is bound.
class Readiness {
 public:
  explicit Readiness(Budget& budget) : budget_(budget) {}

  Result<bool> can_run(const Clause& clause, const VarSet& bound);
  // Takes from `waiting` all that can run in some order, adding what they bind to `bound`.
  Result<ClauseList> take_runnable(ClauseList& waiting, VarSet& bound);
  // Fails, naming the variable, unless every clause can run and `wanted` end up bound.
  Status check(const Body& body, VarSet bound, const VarSet& wanted);

 private:
  Result<bool> can_solve(const Adornment& use);
  Status blame(const Body& body, const ClauseList& stuck, const VarSet& bound);

  Budget& budget_;
  std::map<Adornment, bool> known_;
  // Those held to be solvable, in order. One that is under examination counts as such, so what
  // was concluded after it falls with it.
  std::vector<Adornment> believed_;
  std::vector<const Rule*> blamed_;
  std::size_t depth_ = 0;
};

}  // namespace varve::query
