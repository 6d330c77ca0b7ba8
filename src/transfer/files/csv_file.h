#pragma once

#include <memory>

#include "transfer/files/records.h"
#include "transfer/files/settings.h"
#include "transfer/files/text_stream.h"

namespace varve::transfer::files {

// The rows of delimited text, without title, header, blank rows and footer. Reading fails at a
// ragged row. `file` must outlive the result.
Result<std::unique_ptr<RecordFile>> open_csv(TextFile& file, const Settings& settings);

}  // namespace varve::transfer::files
