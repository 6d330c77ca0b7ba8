#pragma once

#include <memory>
#include <string>

#include "transfer/import/foreign.h"

namespace varve::transfer {

// One session with a PostgreSQL server. No error holds a password. Threads: one at a time.
class PostgresConnection {
 public:
  virtual ~PostgresConnection() = default;
  // Runs statements, and visits each row as it arrives; a cell is null or a literal. After an
  // error from `visit` it skips the remaining rows, and stays usable.
  virtual Status run(const std::string& sql, const ForeignTable::RowVisitor& visit) = 0;
};

// Every table of the database, in one read-only snapshot. Those outside the schema "public" have
// their schema's name before their own.
Result<ForeignDatabase> open_postgres(std::shared_ptr<PostgresConnection> connection,
                                      const ForeignOptions& options);

}  // namespace varve::transfer
