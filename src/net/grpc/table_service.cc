#include "model/row_codec.h"
#include "net/grpc/handlers.h"
#include "net/grpc/services.h"
#include "net/grpc/table_codec.h"
#include "net/grpc/varve_codec.h"
#include "service/tables.h"

namespace varve::net {
namespace {

Result<v1::TablesResponse> list_tables(engine::Engine& engine, const v1::TablesRequest& request,
                                       const Cancellation& /*stop*/) {
  VARVE_ASSIGN(const auto tables, service::list_tables(engine, from_wire(request.view())));
  v1::TablesResponse response;
  for (const table::Table& table : tables) to_wire(table, *response.add_tables());
  return response;
}

Status read_rows(engine::Engine& engine, const v1::ReadRowsRequest& request, Call& call) {
  const auto send = [&](const RowBatch& rows) {
    v1::Rows response;
    response.set_encoded(encode_rows(rows));
    return write(call, response);
  };
  return service::read_rows(engine, from_wire(request), send, call.stop());
}

Result<v1::Outcome> write_rows(engine::Engine& engine, const v1::WriteRowsRequest& request,
                               Call& call) {
  VARVE_ASSIGN(RowBatch rows, from_wire(request.rows()));
  const auto commit =
      service::write_rows(engine, request.database(), std::move(rows), call.caller()->name);
  // As the call's failure, this has the rows sent on to the next leader.
  if (!commit && commit.error().code == Code::kNoLeader) return std::unexpected(commit.error());
  v1::Outcome outcome;
  to_wire(commit, outcome);
  return outcome;
}

}  // namespace

void add_varve_tables(Methods& methods, engine::Engine& engine) {
  ServiceBuilder own(methods, kVarveService, engine);
  own.unary("Tables", list_tables);
  own.stream("ReadRows", Lane::kLongRequests, read_rows);
  own.leader().unary("WriteRows", write_rows);
}

}  // namespace varve::net
