#pragma once

#include <memory>
#include <string>
#include <vector>

#include "service/gate.h"

namespace varve::engine {
class Engine;
}

namespace varve::service {

// The gate of the engine's tokens, which follows their changes. It is locked if there is a server
// key, or has ever been a token. The engine must outlive it.
std::unique_ptr<Gate> make_gate(const engine::Engine& engine,
                                const std::vector<std::string>& server_keys = {});

}  // namespace varve::service
