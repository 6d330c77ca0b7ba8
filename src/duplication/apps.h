#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/engine.h"

// Databases as Pegasus's apps, each of one partition. Only the leader answers: any other server
// fails as Engine::confirm does.
namespace varve::duplication {

// Positive, and the same for as long as the database exists.
inline std::int32_t app_id_of(DatabaseId id) {
  return static_cast<std::int32_t>(raw(id) % INT32_MAX) + 1;
}

struct App {
  std::string name;
  std::int32_t id = 0;
  bool duplicating = false;
};

Result<std::vector<App>> list_apps(engine::Engine& engine);

struct AppPartition {
  std::int32_t app = 0;
  std::uint64_t ballot = 0;  // the journal's epoch
  T last_committed = 0;
};

Result<AppPartition> partition_of_app(engine::Engine& engine, const std::string& name);

}  // namespace varve::duplication
