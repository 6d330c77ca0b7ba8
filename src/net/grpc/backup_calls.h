#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/engine.h"
#include "net/grpc/channel.h"
#include "net/grpc/method.h"
#include "service/service.h"
#include "transfer/backup/backup.h"

// Both ends of varve.v1.Varve/Backup and Restore. The side that has the backup sends its manifest,
// and then each file that the other side asks for.
namespace varve::net {

Status serve_backup(engine::Engine& engine, Call& call);
Status serve_restore(engine::Engine& engine, Call& call);

// The backup owns the call, so that the server lets go of its files when the backup is destroyed.
Result<std::unique_ptr<transfer::Backup>> call_backup(std::unique_ptr<ClientCall> call,
                                                      const std::string& name);
Result<T> call_restore(ClientCall& call, const std::string& name, transfer::Backup& backup,
                       std::optional<service::Moment> as_of);

}  // namespace varve::net
