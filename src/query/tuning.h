#pragma once

#include <cstddef>

#include "query/query.h"

namespace varve::query {

// Where the ways that suit large inputs take over. No answer depends on these: tests change them,
// so that a few rows take those ways too.
struct Tuning {
  double parallel_cost = 1e6;          // the least estimated cost that is shared among threads
  double morsel_rows = 16;             // the fewest rows that are worth handing to a thread
  std::size_t partial_groups = 16384;  // the most that a thread keeps to itself
  double late_rows = 4096;  // the fewest rows for which reading after grouping is considered
  double late_leeway = 1;   // and how many times as dear that may seem
};

Status run(const edn::Form& query, const Inputs& inputs, const Options& options, const Sink& sink,
           const Tuning& tuning);

}  // namespace varve::query
