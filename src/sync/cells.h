#pragma once

#include <span>
#include <vector>

#include "model/schema.h"
#include "model/value.h"
#include "table/table.h"

// Cells that are made of several values, and their values.
namespace varve::sync {

// The values of a cell: none of nil, and each item of a many-valued one.
std::vector<Value> values_in(const table::TableColumn& column, ValueView cell);
// The reverse, for a many-valued column.
Value cell_of(std::span<const Value> values);

// The cells of a key's columns, in its order.
std::vector<Value> parts_of_key(const Attribute& key, ValueView cell);
// The reverse.
Value key_of_parts(const Attribute& key, std::vector<Value> parts);

}  // namespace varve::sync
