#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "db/db.h"

// From a table's cells to stored values, a column at a time.
namespace varve::tx {

// Stands in a column for a key that no row has.
inline constexpr ValueView kDangling = ValueView::top();

// Who has each value of a unique attribute.
struct Holders {
  std::vector<EntityId> entities;     // for each row; index::kLeastEntity if nobody
  bool any = false;                   // whether some value has a holder
  std::optional<std::size_t> repeat;  // a row whose value an earlier row has too
};

// Nil and dangling values have no holder, and repeat nothing.
Result<Holders> find_holders(const Db& db, AttrId a, const Column& values);

// The tuples of the columns' rows: nil where all are nil, and dangling where any is. A null column
// counts as all nil.
Column zip_tuples(std::span<const Column* const> members, std::size_t rows);

// Refuses a cell that cannot be a value of `attribute`. Foreign keys become refs, or kDangling.
// Returns nothing if the cells are the stored values as they stand.
Result<std::optional<Column>> stored_form(const Db& db, const Attribute& attribute,
                                          const Column& cells);

}  // namespace varve::tx
