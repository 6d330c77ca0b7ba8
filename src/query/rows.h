#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "edn/form.h"

namespace varve::query {

class Vector;

// The find spec. A collection has one column, a tuple at most one row, and a scalar both.
enum class Shape : std::uint8_t { kRelation, kCollection, kTuple, kScalar };

struct Header {
  Shape shape = Shape::kRelation;
  std::vector<std::string> columns;  // each :find element as text
  std::vector<edn::Form> keys;       // from :keys, :strs or :syms; else empty
};

// A batch of results, as typed columns. It owns what it shows, and outlives the query.
class Rows {
 public:
  // One column: plain values, or else the maps and sets that are not values.
  struct Cells {
    std::shared_ptr<const Vector> values;
    std::vector<edn::Form> forms;
  };

  Rows() = default;
  Rows(std::size_t size, std::vector<Cells> columns) : size_(size), columns_(std::move(columns)) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] edn::Form cell(std::size_t row, std::size_t column) const;
  // The row as users get it: a bare value for a collection or scalar, a map if the header has
  // keys, else a vector.
  [[nodiscard]] edn::Form item(const Header& header, std::size_t row) const;

 private:
  std::size_t size_ = 0;
  std::vector<Cells> columns_;
};

}  // namespace varve::query
