#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace varve::transfer {

// "InvoiceLine" gives "invoice_line", and "Größe (cm)" "grosse_cm". Letters of other scripts
// stay. Empty if `name` has no letter or digit. Its result is its own snake case.
std::string snake_case(std::string_view name);

// Distinct names in snake case. A repeated one gets "_2", "_3"; an empty one is "column_" and its
// place, from 1.
std::vector<std::string> column_names(std::span<const std::string> headings);

// A file's table: "data/Invoice Lines.csv.gz" gives "invoice_lines", "-" "stdin".
std::string table_name_of(std::string_view path);

}  // namespace varve::transfer
