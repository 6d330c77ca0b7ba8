#pragma once

#include <string>
#include <vector>

#include "model/column.h"

namespace varve {

// Rows of one table, as typed columns of equal length.
//
// A cell has its attribute's type, or is nil for no value. A ref with :varve/refersTo holds the
// key of the row referred to, as that row's own cell would, and any other ref the entity id. A
// cardinality-many cell is a tuple of such values, and a composite key's cell likewise.
struct RowBatch {
  struct Field {
    std::string attribute;  // "ns/name"
    Column cells;
  };

  // Has the table's key, or all members of a composite one. Attributes that are left out stay as
  // they are.
  std::vector<Field> fields;
  // The rows are to be deleted, not written. Only their keys count.
  bool deletes = false;

  [[nodiscard]] std::size_t size() const { return fields.empty() ? 0 : fields[0].cells.size(); }
};

}  // namespace varve
