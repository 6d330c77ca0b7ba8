#include "net/grpc/corium_codec.h"
#include "net/grpc/handlers.h"
#include "net/grpc/services.h"
#include "service/admin.h"
#include "service/datoms.h"
#include "service/follow.h"
#include "service/queries.h"
#include "wire/corium.pb.h"

namespace varve::net {
namespace {

namespace pb = corium::v1;
using engine::Engine;

bool is_full(ListEncoder& list) {
  return list.count() >= kChunkItems || list.bytes() >= kChunkBytes;
}

template <typename Chunk>
Status end_with(Call& call, Chunk& chunk) {
  chunk.set_last(true);
  call.send_last(chunk.SerializeAsString());
  return {};
}

pb::ResultShape shape_of(query::Shape shape) {
  return static_cast<pb::ResultShape>(pb::RESULT_SHAPE_RELATION + raw(shape));
}

Status run_query(Engine& engine, const pb::QueryRequest& request, Call& call) {
  service::Query query{.query = composite_source(request.query(), "query"),
                       .args = {composite_vector(request.args(), "args")},
                       .fuel = request.fuel()};
  for (const pb::DbViewSpec& spec : request.dbs()) query.sources.push_back(from_wire(spec));

  query::Header header;
  pb::QueryResultChunk chunk;
  ListEncoder items;
  edn::Form only_item;
  const auto single = [&] {
    return header.shape == query::Shape::kTuple || header.shape == query::Shape::kScalar;
  };
  const auto begin = [&](const query::Header& given) {
    header = given;
    chunk.set_shape(shape_of(header.shape));
    return Status();
  };
  const auto take = [&](const query::Rows& rows) -> Status {
    if (single()) {
      only_item = rows.item(header, 0);
      return {};
    }
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (is_full(items)) {
        chunk.set_rows(items.take_vector());
        VARVE_TRY(write(call, chunk));
      }
      items.add(rows.item(header, row));
    }
    return {};
  };
  VARVE_TRY(
      service::run_query(engine, query, service::Arguments::kPacked, {begin, take}, call.stop()));
  chunk.set_rows(single() ? edn::encode(only_item) : items.take_vector());
  return end_with(call, chunk);
}

Result<pb::PullResponse> pull(Engine& engine, const pb::PullRequest& request,
                              const Cancellation& stop) {
  VARVE_ASSIGN(const edn::Form result, service::pull(engine, from_wire(request.db()),
                                                     composite_source(request.pattern(), "pattern"),
                                                     composite_source(request.eid(), "eid"), stop));
  pb::PullResponse response;
  response.set_result(edn::encode(result));
  return response;
}

Status datoms(Engine& engine, const pb::DatomsRequest& request, Call& call) {
  const service::DatomScan scan{from_wire(request.db()), request.index(),
                                composite_vector(request.components(), "components"),
                                request.limit()};
  pb::DatomChunk chunk;
  ListEncoder list;
  const auto take = [&](const Datom& datom) -> Status {
    if (is_full(list)) {
      chunk.set_datoms(list.take_datom_list());
      VARVE_TRY(write(call, chunk));
    }
    list.add(datom);
    return {};
  };
  VARVE_TRY(service::scan_datoms(engine, scan, take, call.stop()));
  chunk.set_datoms(list.take_datom_list());
  return end_with(call, chunk);
}

Status tx_range(Engine& engine, const pb::TxRangeRequest& request, Call& call) {
  VARVE_ASSIGN(const engine::SnapshotPtr snapshot, engine.snapshot(request.db()));
  pb::TxChunk chunk;
  std::size_t bytes = 0;
  const auto take = [&](const Transaction& transaction) -> Status {
    pb::TxReport report;
    to_wire(transaction, report);
    const bool full = std::cmp_greater_equal(chunk.txes_size(), kChunkItems) ||
                      bytes + report.datoms().size() > kChunkBytes;
    if (full && bytes > 0) {
      VARVE_TRY(write(call, chunk));
      chunk.Clear();
      bytes = 0;
    }
    bytes += report.datoms().size();
    *chunk.add_txes() = std::move(report);
    return {};
  };
  const T end = request.end() == 0 ? UINT64_MAX : request.end();
  VARVE_TRY(service::read_log(*snapshot, request.start(), end, take, call.stop()));
  return end_with(call, chunk);
}

Result<pb::DbStatsResponse> stats(Engine& engine, const pb::DbStatsRequest& request,
                                  const Cancellation& /*stop*/) {
  VARVE_ASSIGN(const auto counts, service::database_stats(engine, from_wire(request.db())));
  pb::DbStatsResponse response;
  response.set_basis_t(counts.basis);
  response.set_datom_count(counts.datoms);
  response.set_entity_count(counts.entities);
  response.set_attribute_count(counts.attributes);
  return response;
}

}  // namespace

void add_corium_peer_server(Methods& methods, Engine& engine) {
  ServiceBuilder peer_server(methods, "corium.v1.PeerServer", engine);
  peer_server.stream("Query", Lane::kRequests, run_query);
  peer_server.unary("Pull", pull);
  peer_server.stream("Datoms", Lane::kLongRequests, datoms);
  peer_server.stream("TxRange", Lane::kLongRequests, tx_range);
  peer_server.unary("DbStats", stats);
}

}  // namespace varve::net
