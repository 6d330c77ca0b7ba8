#pragma once

#include <optional>

#include "base/error.h"
#include "engine/write.h"
#include "storage/database.h"

// Idempotency keys. They are hidden datoms of their transaction, so they commit with it and last as
// long as the database.
namespace varve::engine {

// The receipt of the write that had this one's key; nothing if none had. Other forms or rows are
// refused.
Result<std::optional<Receipt>> find_repeat(const storage::Database& database, const Write& write,
                                           const Limits& limits);

// Adds the datoms by which a repeat of `write` will be recognized.
void remember_key(const Write& write, tx::Prepared& prepared);

}  // namespace varve::engine
