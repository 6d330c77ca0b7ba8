#pragma once

#include "db/db.h"
#include "sink/config.h"
#include "sink/records.h"
#include "table/table.h"

// From a database's tables to a sink's bindings.
namespace varve::sink {

// Checks the tables and columns that the settings name, and notes the columns' attributes.
Status resolve_columns(v1::SinkSettings& settings, const Schema& schema);

// `last` with the tables and columns that are new in `db`. New bindings are unapplied and have no
// selection yet. A change that the destination cannot follow fails, unless a backfill is beginning.
Result<Layout> plan_layout(const Sink& sink, const Traits& traits, const Db& db,
                           const Layout& last);

// Without the bindings whose tables the destination may not have yet.
Layout only_applied(Layout layout);

// Named as its field is.
table::TableColumn column_of(const Layout::Field& field);

}  // namespace varve::sink
