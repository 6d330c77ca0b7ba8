#pragma once

#include <map>
#include <optional>

#include "db/db.h"
#include "edn/form.h"

// Between a query's values and a database's. They differ in one way: to a query an entity id is a
// long, also inside a tuple, so that it joins with inputs and computed numbers.
namespace varve::query {

// As to_value, but a set also gives a tuple.
Result<Value> query_value(const edn::Form& form);
Value query_value(ValueView stored);

// What `attribute` would store for the value; nothing if it holds no such values.
std::optional<Value> stored_value(const Schema& schema, const Attribute& attribute,
                                  ValueView value);

// The entity that an id, ident or lookup ref names, if any.
Result<std::optional<EntityId>> named_entity(const Db& db, ValueView name);
// The attribute that an id or ident names, or an error.
Result<const Attribute*> named_attribute(const Schema& schema, ValueView name);

inline ValueView id_value(EntityId e) { return ValueView::integer(static_cast<std::int64_t>(e)); }

// Keeps a cursor for each tree that was read, since seeking is far cheaper than opening.
class Cursors {
 public:
  explicit Cursors(const Db& db) : db_(&db) {}

  // Valid until the next range of the same tree.
  index::Cursor& open(const index::Range& range);

 private:
  const Db* db_;
  std::map<std::pair<index::Order, AttrId>, index::Cursor> cursors_;
};

}  // namespace varve::query
