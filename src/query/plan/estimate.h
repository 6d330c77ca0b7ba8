#pragma once

#include <vector>

#include "query/plan/plan.h"

// The cost model. It takes attributes to be independent, and values to be spread evenly.
namespace varve::query {

// What is expected of the rows after some clauses.
struct Outlook {
  VarSet bound;
  double rows = 1;
  std::vector<double> domains;  // by bound variable: how many values it is drawn from
  VarSet clustered;             // those whose values in one batch lie side by side in the indexes
};

// The best way to run a clause next.
struct Estimate {
  Method method = Method::kCall;
  double rows = 0;
  double cost = 0;
};

// What the trees' counts and samples say about a pattern on its own.
struct PatternSizes {
  double datoms = 0;   // of its attribute
  double matches = 0;  // that fit its constants and range
  double scanned = 0;  // read to find those
  std::array<double, kPlaces> domains{};
  bool refs_ascend = false;  // later entities refer to later ones, as lines do to their orders
};

Result<PatternSizes> measure_pattern(const Clause& clause);

Estimate estimate_pattern(const Clause& clause, const PatternSizes& sizes, const Outlook& before);
// The variables that a pattern binds in clusters, if it runs next.
VarSet clustered_by(const Clause& clause, const PatternSizes& sizes, const Outlook& before);
Estimate estimate_call(const Clause& clause, const Outlook& before);
Estimate estimate_data(const Clause& clause, const Outlook& before);
// `relation` is null for a rule that is itself being planned.
Estimate estimate_rule(const Clause& clause, const Relation* relation, const Outlook& before);

inline constexpr double kUnknownFanout = 10;
inline constexpr double kHashCost = 20;  // to insert a row into a hash table, or look one up

}  // namespace varve::query
