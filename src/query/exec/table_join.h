#pragma once

#include "query/exec/pipeline.h"

namespace varve::query {

// The base of operators that join rows with a table, on those of the clause's terms that are known.
class TableJoin : public Operator {
 public:
  using Operator::Operator;

 protected:
  [[nodiscard]] std::vector<std::size_t> key_places() const;
  // The rows' values for the terms at `places`.
  [[nodiscard]] Columns values_at(const Batch& in, std::span<const std::size_t> places) const;

  // `table` has the step's outputs in `columns`.
  Status join(const Batch& in, const Columns& keys, const JoinIndex& index, const Table& table,
              std::span<const std::size_t> columns);
  // Passes on the rows for which something was found, or those for which nothing was.
  Status filter(const Batch& in, RowList found, bool negated = false);
  Status emit_pairs(const Batch& in, RowList parents, const Table& table, RowList rows,
                    std::span<const std::size_t> columns);

  // For a table that has a column for each term.
  [[nodiscard]] std::vector<std::size_t> output_places() const;
};

}  // namespace varve::query
