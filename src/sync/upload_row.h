#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "wire/varve_sync.pb.h"

// A row as a device sends it: its values, and a mask of those that are NULL.
namespace varve::sync {

// Whether the row has a value and a bit of the mask for each of its table's columns.
inline bool is_whole(const v1::Upload::Row& row, const v1::Upload::Table& table) {
  return row.values_size() == table.columns_size() &&
         std::cmp_greater_equal(8 * row.nulls().size(), row.values_size());
}

// Of a whole row. Nothing for NULL.
inline std::optional<std::string_view> value_at(const v1::Upload::Row& row, std::size_t place) {
  if ((static_cast<std::uint8_t>(row.nulls()[place / 8]) & 0x80U >> place % 8) != 0) {
    return std::nullopt;
  }
  return row.values(static_cast<int>(place));
}

}  // namespace varve::sync
