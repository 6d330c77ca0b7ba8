#pragma once

#include "base/error.h"
#include "engine/folder.h"
#include "engine/published.h"
#include "storage/checkpoint.h"

namespace varve::engine {

struct Recovered {
  storage::Roots roots;  // empty for a new folder
  blob::BlobPtr checkpoint;
  blob::Unreachable unreachable;
};

// Replays the journal: its newest checkpoint, and the records after that.
// No run is opened on the way, since one that a later record replaces may be gone.
Result<Recovered> recover(Folder& folder);

// Opens the databases. One that is damaged is kept as it is stored, so that the others are served.
Result<State> open_state(storage::Roots roots, blob::Shelf& shelf);

}  // namespace varve::engine
