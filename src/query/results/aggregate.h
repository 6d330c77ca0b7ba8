#pragma once

#include <memory>

#include "query/data/table.h"
#include "query/syntax/program.h"

namespace varve::query {

class Accumulator;

// Groups rows by some variables, and computes the aggregates among the :find elements.
class Aggregator {
 public:
  Aggregator(std::span<const FindElement> find, const VarSet& keys, Budget& budget);
  Aggregator(const Aggregator&) = delete;
  Aggregator& operator=(const Aggregator&) = delete;
  ~Aggregator();

  Status add(const Batch& batch);
  // Adds all that `part`, which was made alike, was given.
  Status absorb(const Aggregator& part);

  // The groups or distinct values that it holds, whichever are more.
  [[nodiscard]] std::size_t size() const;
  // A row for each group, and a column for each key in order.
  [[nodiscard]] const Table& keys() const { return groups_.table(); }
  // Once all is added.
  Result<Value> result(std::size_t element, Row group);

 private:
  std::span<const FindElement> find_;
  std::vector<Var> keys_;
  Budget& budget_;
  RowSet groups_;
  std::vector<std::unique_ptr<Accumulator>> accumulators_;  // by element; null for the others
};

}  // namespace varve::query
