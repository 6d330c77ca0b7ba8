#pragma once

#include "base/error.h"
#include "blob/shelf.h"
#include "log/log.h"

namespace varve::engine {

// Stores what `log` has only in memory, as its last chunk, and returns that chunk's blobs: none if
// all of it was stored already. They count only once a journal record names them.
Result<blob::Blobs> store_tail(log::Log& log, blob::Shelf& shelf);

}  // namespace varve::engine
