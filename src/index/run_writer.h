#pragma once

#include <cstddef>
#include <span>

#include "base/cancellation.h"
#include "base/error.h"
#include "blob/shelf.h"
#include "index/indexes.h"
#include "index/node.h"

namespace varve::index {

struct WriteOptions {
  std::size_t leaf_rows = kLeafRows;
  const Cancellation* cancellation = nullptr;
};

// Stores one run with everything in `runs`, which are consecutive, oldest first. It has the AVET
// of each attribute that `schema` indexes. Memory does not grow with the runs' size.
Result<RunPtr> write_run(std::span<const RunPtr> runs, const Schema& schema, blob::Shelf& shelf,
                         const WriteOptions& options = {});

}  // namespace varve::index
