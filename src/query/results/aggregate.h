#pragma once

#include <functional>
#include <memory>

#include "query/data/table.h"
#include "query/syntax/program.h"

namespace varve::query {

class Accumulator;

// Groups rows by the :find elements that are not aggregates.
class Aggregator {
 public:
  Aggregator(std::span<const FindElement> find, Budget& budget);
  Aggregator(const Aggregator&) = delete;
  Aggregator& operator=(const Aggregator&) = delete;
  ~Aggregator();

  // Both the rows and the results have a column for each element.
  Status add(const Columns& rows);
  Status finish(const std::function<Status(const Columns&)>& take);

 private:
  std::span<const FindElement> find_;
  Budget& budget_;
  RowSet groups_;
  std::vector<std::unique_ptr<Accumulator>> accumulators_;  // by element; null for the others
};

}  // namespace varve::query
