#pragma once

#include <span>
#include <vector>

#include "query/data/budget.h"
#include "query/data/vector.h"

namespace varve::query {

inline constexpr Row kNoRow = UINT32_MAX;

// Some columns of equal length. There may be rows but no columns.
struct Columns {
  std::size_t rows = 0;
  std::vector<VectorPtr> vectors;

  [[nodiscard]] Columns gather(RowList places) const;
};

// Rows that a query keeps, counted against its memory. It copies their text.
class Table {
 public:
  Table(std::size_t width, Budget& budget) : columns_(width), charge_(budget) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t width() const { return columns_.size(); }
  const Vector& operator[](std::size_t column) const { return columns_[column]; }
  // Up to a batch of rows, from `begin` and before `end`.
  [[nodiscard]] Columns read(std::size_t begin, std::size_t end = SIZE_MAX) const;
  [[nodiscard]] Columns gather(RowList rows) const;

  Status append(const Columns& rows);
  Status append(const Columns& rows, std::size_t row);

 private:
  Status admit(std::size_t rows, std::size_t bytes);

  std::vector<Vector> columns_;
  std::size_t size_ = 0;
  Charge charge_;
};

// A table without duplicates: the one hash structure behind joins, groups and distinct results.
class RowSet {
 public:
  RowSet(std::size_t width, Budget& budget) : table_(width, budget), charge_(budget) {}

  [[nodiscard]] const Table& table() const { return table_; }
  [[nodiscard]] std::size_t size() const { return table_.size(); }

  // Adds the rows that are new, in order, and returns each row's place in the table.
  Result<std::vector<Row>> insert(const Columns& rows);
  // Each row's place in the table, or kNoRow.
  [[nodiscard]] std::vector<Row> find(const Columns& rows) const;

 private:
  struct Slot {
    std::uint32_t hash = 0;
    Row row = kNoRow;
  };
  class Probe;

  Status grow();
  Result<std::vector<Row>> insert_each(const Columns& rows);
  [[nodiscard]] std::vector<Row> find_each(const Columns& rows) const;

  Table table_;
  std::vector<Slot> slots_;  // open addressing; a power of two, at most half full
  Charge charge_;
};

// Finds a table's rows by some of its columns. The table may grow, even during a probe.
class JoinIndex {
 public:
  JoinIndex(std::vector<std::size_t> key_columns, Budget& budget);

  // Takes in the rows of `table` before `end`.
  Status extend(const Table& table, std::size_t end);

  // For each of `keys`, the first row that has it, or kNoRow.
  [[nodiscard]] std::vector<Row> first(const Columns& keys) const;

  // Calls `emit(RowList of keys, RowList of the table)` with every match, a batch at a time.
  template <typename Emit>
  Status probe(const Columns& keys, const Emit& emit) const {
    const std::vector<Row> heads = first(keys);
    std::vector<Row> left;
    std::vector<Row> right;
    for (Row key = 0; key < heads.size(); ++key) {
      for (Row row = heads[key]; row != kNoRow; row = next_[row]) {
        left.push_back(key);
        right.push_back(row);
        if (left.size() < kBatchRows) continue;
        VARVE_TRY(emit(left, right));
        left.clear();
        right.clear();
      }
    }
    return left.empty() ? Status() : emit(left, right);
  }

 private:
  struct Chain {
    Row first;
    Row last;
  };

  std::vector<std::size_t> key_columns_;
  RowSet keys_;
  std::vector<Chain> chains_;  // by key
  std::vector<Row> next_;      // by row: the next with the same key
  Budget* budget_;
  Charge charge_;
};

}  // namespace varve::query
