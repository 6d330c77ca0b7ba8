#pragma once

#include "cli/output/printer.h"
#include "service/loader.h"

namespace varve::cli {

// Prints a line for each transaction, as soon as it is durable.
service::Loader::Listener commit_printer(Format format);

}  // namespace varve::cli
