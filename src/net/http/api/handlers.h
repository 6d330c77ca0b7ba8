#pragma once

#include "net/http/route.h"
#include "service/host.h"

// One for each operationId of proto/openapi.json.
namespace varve::net::api {

using Handler = Result<HttpResponse>(const service::Host& host, const HttpCall& call);

// databases.cc
Handler get_status, list_databases, get_database, create_database, delete_database;
// schema.cc
Handler get_schema;
// queries.cc
Handler run_query, explain;
// entities.cc
Handler pull, history, get_row;
// writes.cc
Handler transact, change_rows, put_row, patch_row, delete_row;
// transactions.cc
Handler follow_transactions, get_transaction;

}  // namespace varve::net::api
