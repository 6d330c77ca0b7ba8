#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "edn/form.h"
#include "model/ids.h"
#include "model/row_batch.h"
#include "table/table.h"

namespace varve::transfer {

// The database that an import goes into, which need not exist yet.
// Threads: one write at a time, alongside one read.
class Destination {
 public:
  struct Written {
    T t = 0;
    std::uint64_t datoms = 0;  // zero if nothing was committed
  };
  // Gets a field for each column asked for.
  using Visitor = std::function<Status(const RowBatch& rows)>;

  virtual ~Destination() = default;

  // Called first. It fixes the moment that read() shows.
  virtual Result<std::vector<table::Table>> tables() = 0;
  // A table's rows as they were at that moment, in the same order each time.
  virtual Status read(const std::string& table, std::span<const std::string> columns,
                      const Visitor& visit) = 0;
  // Commits changes to the schema, or creates the database with them.
  virtual Result<Written> define(const edn::Form& forms) = 0;
  virtual Result<Written> write(RowBatch rows) = 0;
};

}  // namespace varve::transfer
