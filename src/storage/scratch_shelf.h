#pragma once

#include <memory>

#include "blob/shelf.h"

namespace varve::storage {

// An empty shelf in memory, without a cache. Its blobs last until the last handle to one is gone.
std::shared_ptr<blob::Shelf> scratch_shelf(const Clock& clock, Random& random);

}  // namespace varve::storage
