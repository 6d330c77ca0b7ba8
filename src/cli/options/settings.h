#pragma once

#include "cli/command.h"
#include "engine/options.h"

namespace varve::cli {

// --cache, --memtable, --checkpoint, --gc-retention and the limits.
Parameters engine_parameters(engine::Options& options);

// The same, and --config: a TOML file whose keys are their names without the dashes. Options
// override it, and a relative path is taken from where the file is.
Parameters with_config(Parameters settings);

}  // namespace varve::cli
