#include "query/rows.h"

#include "model/convert.h"
#include "query/data/vector.h"

namespace varve::query {

edn::Form Rows::cell(std::size_t row, std::size_t column) const {
  const Cells& cells = columns_[column];
  return cells.values ? to_form((*cells.values)[row]) : cells.forms[row];
}

edn::Form Rows::item(const Header& header, std::size_t row) const {
  if (header.shape == Shape::kCollection || header.shape == Shape::kScalar) return cell(row, 0);
  std::vector<edn::Form> items;
  items.reserve(header.keys.size() + columns_.size());
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    if (!header.keys.empty()) items.push_back(header.keys[column]);
    items.push_back(cell(row, column));
  }
  return header.keys.empty() ? edn::Form::vector(std::move(items))
                             : edn::Form::map(std::move(items));
}

}  // namespace varve::query
