#include "db/schema_history.h"

#include <map>

namespace varve {

// Replays the schema's history rather than its present, because former idents still count, and a
// table's key depends on what came first.
Result<Schema> schema_as_of(const index::Indexes& indexes, T last) {
  Schema schema;
  std::map<T, Datoms> changes;
  for (const Attribute& attribute : schema.attributes()) {
    if (!defines_schema(attribute.id)) continue;
    index::Cursor cursor = indexes.scan(index::Range::attribute(attribute.id),
                                        {.last = last, .history = true}, schema);
    VARVE_TRY(cursor.for_each([&](const Datom& datom) { changes[datom.t].push_back(datom); }));
  }
  for (const auto& [t, datoms] : changes) schema.apply(datoms);
  return schema;
}

}  // namespace varve
