#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "wire/varve_sync_state.pb.h"

// SQLite's side of a synced table.
namespace varve::sync {

// The client writes names into SQL without quoting them, and uses them as keys of objects.
Status check_device_table_name(std::string_view name);
Status check_device_column_name(std::string_view name);
// SQLite ignores the case of ASCII letters.
bool same_device_name(std::string_view a, std::string_view b);

// How SQLite holds a column of that PostgreSQL type: INTEGER, REAL, BLOB or TEXT.
const char* storage_class_of(std::string_view type);

// What takes a device from `before`, or from no such table if that is null, to `after`. It has no
// statements if nothing needs doing.
stored::Migration::Step migration_step(const stored::Layout::Table* before,
                                       const stored::Layout::Table& after);

}  // namespace varve::sync
