#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "model/value.h"
#include "table/table.h"

// Cells as Satellite's bytes. Each value has one spelling, since devices compare them as text.
namespace varve::sync {

// PostgreSQL's name for what devices take the column for, such as int8.
std::string_view wire_type(const table::TableColumn& column);

// `cell` is not nil.
void append_wire(std::string& out, const table::TableColumn& column, ValueView cell);
// The cell that a device means. An error, Code::kInvalid, says what was expected; it has no place.
Result<Value> parse_wire(const table::TableColumn& column, std::string_view bytes);
// No fewer than the values that parse_wire would build, each at a cost of about a hundred bytes.
std::size_t count_wire_values(const table::TableColumn& column, std::string_view bytes);
// JSON loses the types of a tuple's items. This gives `cell`, from parse_wire, the items of `old`
// that the device left as they were. Other cells pass unchanged.
Value keep_item_types(const table::TableColumn& column, Value cell, ValueView old);

}  // namespace varve::sync
