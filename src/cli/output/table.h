#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/output/printer.h"

namespace varve::cli {

// Aligned columns, a line for each row. Widths are found a page at a time, and no value is cut.
std::unique_ptr<Printer> table_printer(const std::vector<std::string>& columns);

}  // namespace varve::cli
