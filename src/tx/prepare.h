#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "db/db.h"
#include "edn/form.h"
#include "tx/operations.h"

namespace varve::tx {

using Tempids = std::vector<std::pair<std::string, EntityId>>;

struct Prepared {
  Transaction transaction;  // its :db/txInstant datom comes last
  Tempids tempids;
};

// Turns a vector of forms into the transaction that follows `db`, or says which form, attribute
// and value it refuses. It changes nothing; Db::apply does.
Result<Prepared> prepare(const Db& db, const edn::Form& forms, Millis now, const Limits& limits);
// The same for operations that are already typed, such as an import's.
Result<Prepared> prepare(const Db& db, Operations operations, Millis now, const Limits& limits);

// Transaction 0 of a new database, at instant 0: the built-in attributes' datoms, and `schema`,
// a vector of maps of which number i becomes entity 100 + i. It has no :db/txInstant datom.
Result<Transaction> genesis(const edn::Form& schema, const Limits& limits);

}  // namespace varve::tx
