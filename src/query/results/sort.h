#pragma once

#include "query/data/table.h"
#include "query/syntax/program.h"

namespace varve::query {

// The table's rows in the order of `keys`.
Result<std::vector<Row>> sorted_rows(const Table& table, std::span<const SortKey> keys,
                                     Budget& budget);

// Keeps the first rows in some order, holding little more than those.
class Sorter {
 public:
  Sorter(std::size_t width, std::span<const SortKey> keys, std::size_t wanted, Budget& budget)
      : table_(width, budget), keys_(keys), wanted_(wanted), budget_(budget) {}

  Status add(const Columns& rows);
  // At most the wanted number of the table's rows, in order.
  [[nodiscard]] Result<std::vector<Row>> first_rows() const;
  // Whether it has its rows already, if all that is to come has `value` in the first key.
  [[nodiscard]] bool excludes(ValueView value) const;
  [[nodiscard]] bool is_full() const { return pruned_; }
  [[nodiscard]] const Table& table() const { return table_; }

 private:
  Status prune();

  Table table_;
  std::span<const SortKey> keys_;
  std::size_t wanted_;
  Budget& budget_;
  bool pruned_ = false;  // the table then begins with the wanted number of rows, in order
};

}  // namespace varve::query
