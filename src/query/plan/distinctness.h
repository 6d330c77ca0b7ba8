#pragma once

#include <utility>
#include <vector>

#include "query/syntax/program.h"

namespace varve::query {

// Follows whether a plan's rows can repeat, so that most queries need no pass to drop duplicates.
class Distinctness {
 public:
  // Of rows that differ in `columns`.
  explicit Distinctness(const VarSet& columns) : identity_(columns) {}

  // After a clause that bound the variables `fresh`; none if it only filtered.
  void add(const Clause& clause, const VarSet& fresh);
  // Those, and the variables that they leave one value for.
  [[nodiscard]] VarSet fixed_by(VarSet columns) const;
  // Whether no two rows agree on all of `columns`.
  [[nodiscard]] bool holds_for(const VarSet& columns) const;
  // After duplicates in `columns` were dropped.
  void restore(const VarSet& columns);

 private:
  bool add_pattern(const Clause& clause);

  VarSet identity_;
  bool repeats_ = false;                              // even in identity_
  std::vector<std::pair<VarSet, VarSet>> functions_;  // the first variables fix the second
};

}  // namespace varve::query
