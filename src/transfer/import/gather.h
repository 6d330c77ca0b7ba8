#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "transfer/import/foreign.h"
#include "transfer/postgres/postgres.h"

namespace varve::transfer {

struct GatherOptions {
  std::vector<std::string> paths;  // of text files and SQLite files, and PostgreSQL URLs
  std::string table;  // the text files' table, or a list of the databases' tables to keep
  FileOptions file;
  bool lose_precision = false;

  // Neither may be empty.
  std::function<Status(std::string_view stage, double fraction)> progress;
  // Gives null for a path that is no PostgreSQL URL.
  std::function<Result<std::shared_ptr<PostgresConnection>>(const std::string& path)> connect;
};

// The tables of all the paths together. Text files of one table become one input.
Result<ForeignDatabase> gather_inputs(const GatherOptions& options);

}  // namespace varve::transfer
