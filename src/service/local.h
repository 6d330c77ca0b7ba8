#pragma once

#include <memory>

#include "engine/engine.h"
#include "service/service.h"

namespace varve::service {

// The operations on an engine in this process, which must outlive the service.
std::unique_ptr<Service> local_service(engine::Engine& engine);

}  // namespace varve::service
