#pragma once

#include <string_view>

#include "base/error.h"
#include "edn/form.h"

namespace varve::cli {

// A schema in Corium's TOML format as a vector of attribute maps, whose forms have the lines and
// columns of the TOML. Each [[entity]]'s attributes come first, then each [[attribute]].
Result<edn::Form> read_toml_schema(std::string_view text);

}  // namespace varve::cli
