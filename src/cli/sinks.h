#pragma once

#include <memory>
#include <string>

#include "cli/command.h"
#include "service/sinks.h"

namespace varve::cli {

Parameter connectors_option(std::string& folder);

// Runs the engine's sinks in this process. An empty `connectors` means the installed folder.
std::unique_ptr<service::Sinks> run_sinks(engine::Engine& engine, const std::string& connectors,
                                          sink::Supervisor::Mode mode);

}  // namespace varve::cli
