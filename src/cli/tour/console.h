#pragma once

#include "base/error.h"
#include "cli/tour/script.h"
#include "cli/tour/stage.h"

namespace varve::cli::tour {

// Gives the web console's address. On a terminal it offers to open it, and goes on writing so that
// its plots move, until Enter or a signal. Neither of those is a failure.
Status show_console(Stage& stage, const Sites& sites);

}  // namespace varve::cli::tour
