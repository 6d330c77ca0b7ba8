#pragma once

#include <span>
#include <vector>

#include "engine/engine.h"
#include "service/service.h"

namespace varve::service {

// The t that a moment stands for, which may lie beyond the basis.
Result<T> resolve_moment(const Db& db, Moment moment);

// `db` seen through the view, whose database name is ignored.
Result<Db> apply_view(Db db, const View& view);

Result<Db> open_view(const engine::Engine& engine, const View& view);

// Views of the same database share one snapshot, so that they agree with each other.
Result<std::vector<Db>> open_views(const engine::Engine& engine, std::span<const View> views);

}  // namespace varve::service
