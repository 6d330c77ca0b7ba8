#include "sync/cells.h"

#include <algorithm>

#include "model/tuple.h"

namespace varve::sync {

std::vector<Value> values_in(const table::TableColumn& column, ValueView cell) {
  if (cell.is_nil()) return {};
  return column.many ? tuple_items(cell) : std::vector{Value(cell)};
}

Value cell_of(std::span<const Value> values) {
  std::vector<ValueView> items(values.begin(), values.end());
  std::ranges::sort(items, std::less<>());
  items.erase(std::ranges::unique(items).begin(), items.end());
  return items.empty() ? Value() : make_tuple_value(items);
}

std::vector<Value> parts_of_key(const Attribute& key, ValueView cell) {
  return key.tuple_attrs.empty() ? std::vector{Value(cell)} : tuple_items(cell);
}

Value key_of_parts(const Attribute& key, std::vector<Value> parts) {
  if (key.tuple_attrs.empty()) return std::move(parts[0]);
  return tuple_of_values(parts);
}

}  // namespace varve::sync
