#pragma once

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

// Queries and pulls that this process has run by these functions, which also log the slow ones.
std::uint64_t queries_run();

}  // namespace varve::service
