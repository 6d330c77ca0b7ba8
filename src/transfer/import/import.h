#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.h"
#include "transfer/import/destination.h"
#include "transfer/import/input.h"

// Makes tables hold what their sources do. See docs/import.md.
namespace varve::transfer {

struct TableReport {
  table::Table table;                    // as the import leaves it
  bool created = false;                  // else it was there before
  std::vector<std::string> new_columns;  // of a table that was there before
  std::vector<std::string> notes;        // what was inferred, or could not be carried over
  std::uint64_t rows = 0;                // in the source
  std::uint64_t added = 0;
  std::uint64_t deleted = 0;
  std::uint64_t datoms = 0;  // committed for its rows
};

struct ImportReport {
  std::vector<TableReport> tables;  // each after those that it refers to, cycles aside
  std::uint64_t transactions = 0;
  std::optional<T> last_t;  // of the last of them
};

struct ImportOptions {
  // As the user typed them. Each column may be written TABLE.COL.
  std::vector<std::string> keys;        // --key COL[,COL]
  std::vector<std::string> types;       // --type COL=TYPE
  std::vector<std::string> references;  // --ref COL[,COL]=TABLE
  bool replace = false;
  bool dry_run = false;

  Limits limits;
  // Of a transaction on Corium's wire, whose subscribers read at most 4 MiB.
  std::size_t batch_bytes = 4 * kMiB - 64 * kKiB;
  // For sorting one table's keys. What does not fit goes to a temporary file.
  std::size_t sort_bytes = 64 * kMiB;

  // Tells how far a stage, such as "checking track", has come. An error stops the import.
  std::function<Status(std::string_view stage, double fraction)> progress;
  // Called once every check has passed, before anything is committed.
  std::function<void(const ImportReport&)> checked;
};

// Refuses a --key, --type or --ref that is malformed, whatever the inputs.
Status check_import_flags(const ImportOptions& options);

// Commits nothing unless every check passes. If it fails later, the same call completes it.
Result<ImportReport> run_import(std::vector<Input> inputs, const ImportOptions& options,
                                Destination& destination);

}  // namespace varve::transfer
