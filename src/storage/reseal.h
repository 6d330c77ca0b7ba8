#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace varve::storage {

// Verifies the bytes of the blob called `from`, and gives its blocks the checksums that they need
// under the name `to`. No block moves. Errors have no place.
Status reseal(std::string& blob, std::string_view from, std::string_view to);

}  // namespace varve::storage
