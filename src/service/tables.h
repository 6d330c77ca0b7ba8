#pragma once

#include "engine/engine.h"
#include "service/service.h"

// The operations of Service that have these names.
namespace varve::service {

Result<std::vector<table::Table>> list_tables(const engine::Engine& engine, const View& view);
Status read_rows(const engine::Engine& engine, const RowScan& scan,
                 const Service::Visitor<RowBatch>& visit, const Cancellation& stop);
Result<Commit> write_rows(engine::Engine& engine, const std::string& database, RowBatch rows,
                          std::string author = {});

}  // namespace varve::service
