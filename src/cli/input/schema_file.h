#pragma once

#include <string>

#include "base/error.h"
#include "base/limits.h"
#include "service/service.h"

namespace varve::cli {

// Reads and checks a schema: EDN attribute maps, alone or in vectors, or Corium's TOML. The name's
// ending tells which, or else the text does.
Result<service::Source> read_schema_file(const std::string& path, const Limits& limits);

}  // namespace varve::cli
