#include "query/results/sort.h"

#include <algorithm>
#include <numeric>

#include "query/functions/numbers.h"

namespace varve::query {
namespace {

// `a` and `b` give a column's value in each of two rows.
template <typename A, typename B>
bool row_precedes(std::span<const SortKey> keys, const A& a, const B& b) {
  for (const SortKey& key : keys) {
    const ValueView x = a(key.column);
    const ValueView y = b(key.column);
    const bool words = x.type() == y.type() && !is_text(x.type());
    const std::strong_ordering order = words ? x.word() <=> y.word() : sort_order(x, y);
    if (order != 0) return (order < 0) != key.descending;
  }
  return false;
}

}  // namespace

// A merge sort of pieces, so that the budget has a say between them.
Result<std::vector<Row>> sorted_rows(const Table& table, std::span<const SortKey> keys,
                                     Budget& budget) {
  const auto precedes = [&](Row a, Row b) {
    return row_precedes(
        keys, [&](std::size_t column) { return table[column][a]; },
        [&](std::size_t column) { return table[column][b]; });
  };
  std::vector<Row> rows(table.size());
  std::iota(rows.begin(), rows.end(), Row{0});
  const auto at = [&](std::size_t place) { return rows.data() + std::min(place, rows.size()); };
  for (std::size_t begin = 0; begin < rows.size(); begin += kBatchRows) {
    std::sort(at(begin), at(begin + kBatchRows), precedes);
    VARVE_TRY(budget.tick(kBatchRows));
  }
  for (std::size_t size = kBatchRows; size < rows.size(); size *= 2) {
    for (std::size_t begin = 0; begin + size < rows.size(); begin += 2 * size) {
      std::inplace_merge(at(begin), at(begin + size), at(begin + 2 * size), precedes);
      VARVE_TRY(budget.tick(size));
    }
  }
  return rows;
}

Status Sorter::add(const Columns& rows) {
  constexpr std::size_t kSlack = 64;
  for (std::size_t row = 0; row < rows.rows; ++row) {
    const bool competes =
        !pruned_ || row_precedes(
                        keys_, [&](std::size_t column) { return (*rows.vectors[column])[row]; },
                        [&](std::size_t column) { return table_[column][wanted_ - 1]; });
    if (!competes) continue;
    VARVE_TRY(table_.append(rows, row));
    if (table_.size() > kSlack && (table_.size() - kSlack) / 2 > wanted_) VARVE_TRY(prune());
  }
  return {};
}

bool Sorter::excludes(ValueView value) const {
  return pruned_ &&
         row_precedes(
             keys_.first(1), [&](std::size_t column) { return table_[column][wanted_ - 1]; },
             [&](std::size_t) { return value; });
}

Result<std::vector<Row>> Sorter::first_rows() const {
  VARVE_ASSIGN(std::vector<Row> rows, sorted_rows(table_, keys_, budget_));
  rows.resize(std::min(rows.size(), wanted_));
  return rows;
}

Status Sorter::prune() {
  VARVE_ASSIGN(const std::vector<Row> rows, first_rows());
  const Columns kept = table_.gather(rows);
  table_ = Table(table_.width(), budget_);
  pruned_ = true;
  return table_.append(kept);
}

}  // namespace varve::query
