#pragma once

#include <vector>

#include "base/error.h"
#include "tx/draft.h"

// The stages that turn operations into datoms, in the order that they run. Operations are judged by
// the schema before the transaction; a change of schema is judged by the data after it.
namespace varve::tx {

// The composite tuple attributes.
std::vector<const Attribute*> composites_of(const Schema& schema);

// Gives each tempid the entity that it upserts to, or a new one, and puts those in the operations.
Status resolve_tempids(Draft& draft);

// Works out what the operations change, and refuses those that contradict each other. It leaves in
// the operations only those on composites.
Status net_changes(Draft& draft);

// Adds the retractions that :varve/onDelete asks for, where rows lose their keys.
Status follow_deletions(Draft& draft);

// Refuses changes that would leave an attribute ill-defined, and supplies a new one's defaults.
// Returns the schema after the transaction, if that differs.
Result<std::optional<Schema>> revise_schema(Draft& draft);

// Adds the changes that keep composites in step with their members, and fills in new composites.
Status derive_composites(Draft& draft, const Schema& after);

// Refuses what is too large, and new facts of retired attributes.
Status check_changes(const Draft& draft, const Schema& after);
// Refuses a second holder of a unique value.
Status check_uniqueness(const Draft& draft);
// Refuses a row without a required value, and a foreign key without its row.
Status check_constraints(const Draft& draft, const Schema& after);
// Refuses an index, uniqueness or cardinality that the data in `after` does not allow.
Status check_data_fits_schema(const Draft& draft, const Db& after);
// Likewise for a new :varve/required or :varve/refersTo.
Status check_data_fits_constraints(const Draft& draft, const Db& after);

}  // namespace varve::tx
