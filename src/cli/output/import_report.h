#pragma once

#include <span>
#include <string>

#include "cli/output/printer.h"
#include "transfer/import/import.h"

// `notes` are those that belong to no table.
namespace varve::cli {

// Tells, on standard error, what was inferred and what could not be carried over.
void tell_import_plan(const transfer::ImportReport& report, std::span<const std::string> notes);

// Prints what was done, or in a dry run would be.
Status print_import_report(Format format, const std::string& database, bool dry_run,
                           const transfer::ImportReport& report,
                           std::span<const std::string> notes);

}  // namespace varve::cli
