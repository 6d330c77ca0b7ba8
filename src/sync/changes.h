#pragma once

#include <functional>
#include <optional>

#include "engine/engine.h"
#include "wire/varve_sync.pb.h"

namespace varve::sync {

using ChangeDone = std::function<void(Result<v1::SyncOutcome>)>;

// The transaction that makes the change in `db`; nothing if it is so already.
Result<std::optional<tx::Prepared>> prepare_change(const Db& db, const v1::SyncChange& change,
                                                   Millis now, const Limits& limits);

// Makes a change on the engine, which must be the writer. `done` is as in Engine::submit. A refused
// upload is no failure: see refusal_of().
void submit_change(engine::Engine& engine, v1::SyncChange change, ChangeDone done);
// The same, waiting. See engine::Write for `author`.
Result<v1::SyncOutcome> make_change(engine::Engine& engine, v1::SyncChange change,
                                    std::string author = {});

Result<v1::SyncDescription> describe(const Db& db);

}  // namespace varve::sync
