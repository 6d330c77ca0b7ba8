#pragma once

#include <optional>

#include "base/error.h"
#include "db/db.h"
#include "edn/form.h"

// What users' forms name in a database. Errors carry the form's place.
namespace varve {

// An attribute by ident or id. An unknown one is an error that suggests the nearest name.
Result<const Attribute*> resolve_attribute(const Schema& schema, const edn::Form& form);

// Whether the form has a lookup ref's shape: two items, the first a keyword.
bool is_lookup_ref(const edn::Form& form);

// A long, #eid, #tx, ident or lookup ref; nothing if no entity has that ident or value. Lookup refs
// see the view's as_of but not its since or history, which would hide the entity or repeat it.
Result<std::optional<EntityId>> resolve_entity(const Db& db, const edn::Form& form);

// The form as a value of `attribute`; nothing if it names an entity that does not exist.
Result<std::optional<Value>> resolve_value(const Db& db, const Attribute& attribute,
                                           const edn::Form& form);

}  // namespace varve
