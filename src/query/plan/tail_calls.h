#pragma once

#include "query/plan/readiness.h"

namespace varve::query {

// The clause of `body` that uses `rule` or another of its component; the first, if there are more.
const Clause* recursive_use(const Rule& rule, const Body& body);

// Whether the rule recurs only to pass on, untouched, its answers for other arguments, as in
//   [(reaches ?a ?b) [?a :to ?m] (reaches ?m ?b)]   given ?a.
// Those answers can go straight to the first caller, instead of being stored for every ?m between.
Result<bool> has_only_tail_calls(const Adornment& use, Readiness& readiness);

}  // namespace varve::query
