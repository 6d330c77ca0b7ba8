#pragma once

#include <optional>

#include "model/row_batch.h"
#include "tx/prepare.h"

namespace varve::tx {

// The transaction that makes a table hold `rows`, matched by key; nothing if it does already.
// Every rule of prepare() holds. A row may refer to another of the same batch.
Result<std::optional<Prepared>> prepare_rows(const Db& db, const RowBatch& rows, Millis now,
                                             const Limits& limits);

}  // namespace varve::tx
