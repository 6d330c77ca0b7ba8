#pragma once

#include <span>
#include <string>

#include "engine/engine.h"
#include "query/query.h"
#include "service/service.h"

namespace varve::service {

// How Query::args holds the inputs.
enum class Arguments : std::uint8_t {
  kSeparate,
  kPacked,  // each is a vector of inputs, as in Corium's protocol
};

Status run_query(const engine::Engine& engine, const Query& query, Arguments arguments,
                 const query::Sink& sink, const Cancellation& stop);

// These are as in Service.
Status run_query(const engine::Engine& engine, const Query& query, const Results& results,
                 const Cancellation& stop);
Result<std::string> explain(const engine::Engine& engine, const Query& query);
Result<edn::Form> pull(const engine::Engine& engine, const View& view, const Source& pattern,
                       const Source& entity, const Cancellation& stop);

// For a caller that has opened the views itself, and so must not have them opened again: by then a
// name may stand for another database. `opened` has one for each view.
Status run_query(const engine::Engine& engine, const Query& query, std::span<const Db> opened,
                 Arguments arguments, const query::Sink& sink, const Cancellation& stop);
Result<std::string> explain(const engine::Engine& engine, const Query& query,
                            std::span<const Db> opened);
Result<edn::Form> pull(const engine::Engine& engine, const View& view, const Db& opened,
                       const Source& pattern, const Source& entity, const Cancellation& stop);

// Queries and pulls that this process has run by these functions, which also log the slow ones.
std::uint64_t queries_run();

}  // namespace varve::service
