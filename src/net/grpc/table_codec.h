#pragma once

#include "service/service.h"
#include "wire/varve.pb.h"

// As varve_codec.h, for the messages about tables.
namespace varve::net {

void to_wire(const table::Table& table, v1::Table& out);
Result<table::Table> from_wire(const v1::Table& table);

void to_wire(const service::RowScan& scan, v1::ReadRowsRequest& out);
service::RowScan from_wire(const v1::ReadRowsRequest& request);

Result<RowBatch> from_wire(const v1::Rows& rows);

}  // namespace varve::net
