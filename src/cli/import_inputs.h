#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "transfer/import/foreign.h"

namespace varve::cli {

struct InputOptions {
  std::vector<std::string> paths;  // of text files and SQLite files, and PostgreSQL URLs
  std::string table;               // --table
  transfer::FileOptions file;
  bool lose_precision = false;
  std::function<Status(std::string_view stage, double fraction)> progress;
};

// Refuses what is wrong whatever the files hold.
Status check_input_options(const InputOptions& options);

// The tables of all the paths together.
Result<transfer::ForeignDatabase> gather_inputs(const InputOptions& options);

}  // namespace varve::cli
