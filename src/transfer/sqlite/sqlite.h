#pragma once

#include <string>

#include "transfer/import/foreign.h"

namespace varve::transfer {

// Whether `path` is a regular file that starts as SQLite's do.
bool is_sqlite_file(const std::string& path);

// Every table of the file, which is only read, in one transaction.
Result<ForeignDatabase> open_sqlite(const std::string& path, const ForeignOptions& options);

}  // namespace varve::transfer
