#pragma once

#include "base/error.h"
#include "index/indexes.h"
#include "model/schema.h"

namespace varve {

// The schema as it stood after transaction `last`.
Result<Schema> schema_as_of(const index::Indexes& indexes, T last);

}  // namespace varve
