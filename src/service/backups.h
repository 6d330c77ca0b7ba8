#pragma once

#include <optional>
#include <string>

#include "engine/engine.h"
#include "service/service.h"
#include "transfer/backup/backup.h"

namespace varve::service {

Result<T> restore_backup(engine::Engine& engine, const std::string& name, transfer::Backup& backup,
                         std::optional<Moment> as_of, const Cancellation& stop);

}  // namespace varve::service
