#pragma once

#include <string>

#include "base/bytes.h"
#include "base/error.h"
#include "blob/shelf.h"
#include "index/run.h"

// How stored runs are described: by a manifest among their own blocks, which has their trees'
// roots, and by a reference to that in the journal and in checkpoints.
namespace varve::index {

std::string encode_manifest(const Run::Contents& contents);

// Enough to open a stored run. It does not keep the run's blobs from garbage collection.
struct RunRef {
  T first = 0;
  T last = 0;
  std::vector<std::string> blobs;
  blob::BlockRef manifest;
};

RunRef ref_of(const Run& run);
void put_run_ref(std::string& out, const RunRef& ref);
RunRef read_run_ref(ByteReader& in);

Result<RunPtr> open_run(const RunRef& ref, blob::Shelf& shelf);

}  // namespace varve::index
