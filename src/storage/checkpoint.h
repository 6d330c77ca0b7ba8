#pragma once

#include <map>

#include "base/error.h"
#include "blob/shelf.h"
#include "storage/database.h"

namespace varve::storage {

using Roots = std::map<DatabaseId, Root>;

// Every database at one position of the journal.
struct Checkpoint {
  Roots roots;
  blob::Unreachable unreachable;
};

// A blob of one block.
struct CheckpointRef {
  blob::BlobPtr blob;
  blob::BlockRef block;
};

// The roots' logs must be stored.
Result<CheckpointRef> write_checkpoint(const Checkpoint& checkpoint, blob::Shelf& shelf);
Result<Checkpoint> read_checkpoint(const CheckpointRef& ref, blob::Shelf& shelf);

}  // namespace varve::storage
