#pragma once

#include <memory>
#include <string>

#include "base/file_system.h"
#include "base/random.h"
#include "journal/journal.h"

namespace varve::journal {

// A journal of segment files in `folder`, which must exist and have no other writer.
// `fs` and `random` must outlive it.
std::unique_ptr<Journal> local_journal(FileSystem& fs, std::string folder, Random& random);

}  // namespace varve::journal
