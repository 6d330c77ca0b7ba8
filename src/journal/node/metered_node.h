#pragma once

#include <memory>

#include "journal/node/node.h"

namespace varve::journal {

// The same node, counting and timing its calls in the process's metrics.
std::unique_ptr<Node> metered(std::unique_ptr<Node> node);

}  // namespace varve::journal
