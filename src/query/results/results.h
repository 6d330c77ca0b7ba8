#pragma once

#include <optional>

#include "query/exec/pipeline.h"
#include "query/results/aggregate.h"
#include "query/results/puller.h"
#include "query/results/sort.h"

namespace varve::query {

// Takes the rows that satisfy a query to its sink: aggregates, sorts, cuts a page, and pulls.
class Results {
 public:
  Results(const Program& program, const Plan& plan, const Sink& sink, Runtime& runtime);

  // Whether nothing reaches the sink before finish().
  [[nodiscard]] bool holds_back() const { return aggregator_ || sorter_; }
  // Where a thread can group rows before it adds them; null without aggregates. Threads: any.
  [[nodiscard]] std::unique_ptr<Aggregator> partial_groups(Budget& budget) const;
  Status add(const Aggregator& part) { return aggregator_->absorb(part); }

  // Once the page is full, these fail in order to stop the query, and complete() is true.
  Status add(const Batch& batch);
  Status finish();
  [[nodiscard]] bool complete() const { return wanted_ == 0; }

 private:
  Status finish_groups();
  std::vector<Row> contenders(Row begin, Row end);
  Status order_groups(const Batch& groups);
  Status order(const Columns& rows);
  Status cut(const Columns& rows);
  Status send(const Columns& rows, std::size_t begin, std::size_t end);
  Result<edn::Form> build(std::size_t column, ValueView value);

  const Program& program_;
  const Plan& plan_;
  const Sink& sink_;
  Runtime& runtime_;
  Budget& budget_;
  std::optional<Aggregator> aggregator_;
  std::optional<Sorter> sorter_;
  std::vector<std::unique_ptr<Puller>> pullers_;  // by column, or null
  std::vector<std::size_t> built_;                // the columns that hold forms
  std::size_t skipped_;                           // still to skip
  std::size_t wanted_;                            // still to send
};

}  // namespace varve::query
