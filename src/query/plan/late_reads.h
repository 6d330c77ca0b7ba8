#pragma once

#include "query/plan/readiness.h"

namespace varve::query {

// Patterns that only describe groups, and so can be read once a group instead of once a row:
// to total orders by a customer's number, name and town is to total them by the customer.
struct LateReads {
  ClauseList early;
  ClauseList late;
  VarSet keys;    // they make the same groups as the :find variables do
  VarSet wanted;  // of the early clauses
};

// The variables of :find that are not aggregated.
VarSet group_keys(const Program& program);

LateReads find_late_reads(const Program& program);

}  // namespace varve::query
