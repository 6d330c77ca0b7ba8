#pragma once

#include <optional>
#include <string>

#include "engine/engine.h"
#include "service/service.h"

// The operations of Service that add something to the engine's own, and the index policy.
namespace varve::service {

// Empty EDN text is an empty schema.
Result<bool> create_database(engine::Engine& engine, const std::string& name, const Source& schema);
Result<std::optional<T>> fork_database(engine::Engine& engine, const std::string& name,
                                       const std::string& target, std::optional<Moment> as_of);
Result<DatabaseStats> database_stats(const engine::Engine& engine, const View& view);
Result<std::uint64_t> collect_garbage(engine::Engine& engine, std::optional<Millis> retention);
ServerStatus server_status(const engine::Engine& engine);

// The parts of a storage::IndexPolicy to change.
struct IndexPolicyChange {
  std::optional<Millis> interval;
  std::optional<std::uint32_t> backoff;
  std::optional<std::uint64_t> tail_threshold;
  std::optional<Millis> tail_deadline;
};

// Returns the new policy. With nothing to change, it writes nothing.
Result<storage::IndexPolicy> change_index_policy(engine::Engine& engine, const std::string& name,
                                                 const IndexPolicyChange& change);

}  // namespace varve::service
