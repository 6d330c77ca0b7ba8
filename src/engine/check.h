#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "engine/options.h"

namespace varve::engine {

struct CheckReport {
  std::uint64_t blobs = 0;
  std::uint64_t databases = 0;
  std::uint64_t transactions = 0;
  std::uint64_t datoms = 0;
  std::vector<Error> problems;  // each names its file or database; empty if all is well
};

// Verifies every checksum in a folder, and every index against the log. It changes no data.
// Damage goes into the report; it fails only if the folder is missing or in use.
Result<CheckReport> check(const std::string& folder, const Options& options = {});

// Builds anew, from their logs, the indexes that a check would find fault with, and removes every
// unreachable blob. A database whose log is damaged is left as it is. Returns how many were
// rebuilt.
Result<std::uint64_t> repair(const std::string& folder, const Options& options = {});

}  // namespace varve::engine
