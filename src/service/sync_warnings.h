#pragma once

#include <span>
#include <string>
#include <vector>

#include "table/table.h"
#include "wire/varve_sync.pb.h"

namespace varve::service {

// What enabling a table widens, leaves open or takes away, a sentence each. `before` is how the
// database synced until then, and `tables` are all that it has.
std::vector<std::string> enable_warnings(const v1::SyncedTable& settings,
                                         const v1::SyncDescription& before,
                                         std::span<const table::Table> tables);

}  // namespace varve::service
