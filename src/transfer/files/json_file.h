#pragma once

#include <memory>

#include "transfer/files/records.h"
#include "transfer/files/settings.h"
#include "transfer/files/text_stream.h"

namespace varve::transfer::files {

// Whether the file starts as JSON does. Where it could be either, `claimed` decides.
Result<bool> starts_like_json(TextFile& file, bool claimed);

// The objects of an array, of an array that one object holds, or one after another. With
// kJsonLines a lone object is a row, whatever it holds. `file` must outlive the result.
Result<std::unique_ptr<RecordFile>> open_json(TextFile& file, Format format,
                                              const FileOptions& options);

}  // namespace varve::transfer::files
