#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/limits.h"
#include "db/db.h"
#include "edn/form.h"
#include "query/rows.h"

namespace varve::query {

struct Options {
  Limits limits;
  std::uint64_t fuel = 0;  // the most datoms to touch; zero for no bound
  const Cancellation* cancellation = nullptr;
};

// Once the sources run out, a `$name` takes the next argument, as a collection of tuples.
struct Inputs {
  std::span<const Db> sources;      // one for each `$name` of :in; spare ones are ignored
  std::span<const edn::Form> args;  // the other inputs, in order
};

// Takes results as they are made. An error stops the query and becomes its result.
struct Sink {
  std::function<Status(const Header&)> begin;  // once, before any rows
  std::function<Status(Rows)> rows;            // never empty
};

// Threads: any number at once. The sink is called from one thread at a time. A lack of
// memory on any of a query's threads is thrown on the caller's.
Status run(const edn::Form& query, const Inputs& inputs, const Options& options, const Sink& sink);

// The plan that run() would follow, a step a line, with indexes and estimated rows.
Result<std::string> explain(const edn::Form& query, const Inputs& inputs, const Options& options);

// A map, or nil if nothing matches.
Result<edn::Form> pull(const Db& db, const edn::Form& pattern, EntityId entity,
                       const Options& options);

}  // namespace varve::query
