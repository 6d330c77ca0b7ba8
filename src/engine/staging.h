#pragma once

#include <map>
#include <string>

#include "engine/context.h"
#include "engine/image.h"

// Files of an image that have arrived, and that no database reaches yet. Each is a blob under a new
// name, noted in a cursor of the system database, so that it outlasts a restart or a failover.
namespace varve::engine {

// By their names in the image.
using StagedBlobs = std::map<std::string, blob::BlobPtr>;

// Verifies and stores one of the files that are meant for `database`.
Status stage_file(const Context& context, const std::string& database, const Image::File& file,
                  std::string bytes);
// Those of the image's files that are staged. The database's other ones are given up.
Result<StagedBlobs> keep_staged(const Context& context, const std::string& database,
                                const Image& image);
// Whether the notes of `staged` still stand, so that no collection can have chosen those blobs.
bool is_still_staged(const Ledger& ledger, const std::string& database, const StagedBlobs& staged);
Status unstage(Ledger& ledger, const std::string& database);

// Gives up the files of each database for which none has arrived in a day.
Status drop_abandoned_staging(const Context& context);
// Takes out of a list from Shelf::expired the blobs that are staged, or were until just now.
void spare_staged(const Context& context, blob::Names& expired);

}  // namespace varve::engine
