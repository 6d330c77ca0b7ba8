#pragma once

#include "base/cancellation.h"
#include "engine/context.h"
#include "engine/image.h"
#include "engine/maintenance.h"

// The work of Engine::image and Engine::restore_database.
namespace varve::engine {

Result<HeldImage> take_image(const Context& context, Maintenance& maintenance,
                             std::string_view name);

Result<T> restore_image(const Context& context, const Restore& restore, const Cancellation& stop);

}  // namespace varve::engine
