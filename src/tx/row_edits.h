#pragma once

#include <optional>
#include <string_view>

#include "model/row_batch.h"
#include "tx/prepare.h"

// Rows of one batch that are not all treated alike. Such a batch ends with the field kEditField,
// whose cell says what to do with its row:
//
//   nil        write it, as in any batch
//   bytes      the same, but field i stays as it is if bit i % 8 of byte i / 8 is set
//   :replace   write it, and clear the table's columns that the batch lacks
//   :delete    delete it
//
// So a batch states what was asked for, whatever the table holds, and a repeat equals it.
namespace varve::tx {

inline constexpr std::string_view kEditField = "varve/edit";
inline constexpr ValueView kReplaceRow = ValueView::keyword("replace");
inline constexpr ValueView kDeleteRow = ValueView::keyword("delete");

// As prepare_rows, for a batch with or without that field.
Result<std::optional<Prepared>> prepare_row_edits(const Db& db, const RowBatch& rows, Millis now,
                                                  const Limits& limits);

}  // namespace varve::tx
