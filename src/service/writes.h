#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "service/service.h"

namespace varve::service {

// Engine::transact and Engine::submit for writes that are not yet parsed, which happens on the
// calling thread. One that does not parse is refused like any other. `after_refusal` says that the
// write before the first, in an earlier call, was refused.
engine::Receipts transact(engine::Engine& engine, std::span<const Write> writes);
void submit(engine::Engine& engine, std::span<const Write> writes,
            std::function<void(engine::Receipts)> done, bool after_refusal, engine::Lend lend);

Result<Commit> to_outcome(Result<engine::Receipt> receipt);
std::vector<Result<Commit>> to_outcomes(engine::Receipts receipts);

// The refusal of a write that needs the previous one.
std::unexpected<Error> previous_was_refused();

}  // namespace varve::service
