#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "base/limits.h"
#include "model/row_batch.h"
#include "tx/operations.h"
#include "tx/row_cells.h"

namespace varve::tx {

// A batch of rows, matched with the schema and with the rows that the table has.
struct RowDraft {
  struct Field {
    const Attribute* attribute = nullptr;
    const Column* cells = nullptr;
    const Column* values = nullptr;  // the cells in stored form; null for cardinality many
  };

  const Db& db;
  std::size_t size = 0;
  std::vector<const Attribute*> columns;  // all of the table's attributes
  const Attribute* key = nullptr;
  std::vector<Field> fields;
  const Column* keys = nullptr;  // in stored form
  Holders holders;               // of `keys`
  std::deque<Column> derived;    // what the pointers above may point to

  // Null if the batch lacks the attribute.
  [[nodiscard]] const Field* field(AttrId a) const;
  // The values that the batch's rows give a composite.
  [[nodiscard]] Column composite(const Attribute& attribute) const;
  // "the row with key 7", for an Error's place.
  [[nodiscard]] std::string place(std::size_t row) const;
};

// Refuses a batch that does not fit its table, or has a row without a key or two with the same.
Status match_rows(const RowBatch& rows, RowDraft& draft);

// The datoms of a batch whose rows are all new and plainly break no rule, without the work of the
// general stages. Nothing for any other batch, which is left to them.
Result<std::optional<Transaction>> insert_new_rows(const RowDraft& draft, const Limits& limits);

// Operations for just the cells that differ from what is stored.
Result<Operations> row_differences(const RowDraft& draft);
Operations row_deletions(const RowDraft& draft);

}  // namespace varve::tx
