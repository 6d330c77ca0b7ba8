#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "model/row_batch.h"

// A RowBatch as bytes, for the wire. docs/tables.md gives the layout.
namespace varve {

std::string encode_rows(const RowBatch& rows);

// Trusts nothing: the columns that it returns have one length, and every value is well formed.
// Whether they suit their attributes is the reader's to check.
Result<RowBatch> decode_rows(std::string_view bytes);

}  // namespace varve
