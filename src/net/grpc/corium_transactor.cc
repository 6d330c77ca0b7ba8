#include <fmt/format.h>

#include "net/grpc/corium_codec.h"
#include "net/grpc/handlers.h"
#include "net/grpc/services.h"
#include "service/admin.h"
#include "service/follow.h"
#include "service/writes.h"
#include "wire/corium.pb.h"

namespace varve::net {
namespace {

namespace pb = corium::v1;
using engine::Engine;

Status check_version(std::uint32_t version) {
  constexpr std::uint32_t kNewest = 3;
  if (version >= 1 && version <= kNewest) return {};
  return fail(Code::kUnsupported, fmt::format("protocol version {} is not supported", version), {},
              fmt::format("set protocol_version to a number from 1 to {}", kNewest));
}

Result<std::string> to_response(const Result<engine::Receipt>& receipt) {
  if (!receipt) return std::unexpected(receipt.error());
  pb::TransactResponse response;
  response.set_basis_before(receipt->t - 1);
  response.set_basis_t(receipt->t);
  response.set_tx_instant(receipt->instant);
  response.set_tempids(tempid_map(receipt->tempids));
  response.set_tx_data(datom_list(receipt->datoms));
  return response.SerializeAsString();
}

// As in Corium, PeerServer takes any version.
Status transact_any_version(Engine& engine, pb::TransactRequest request,
                            const service::Caller& caller, const Reply& reply) {
  std::vector<service::Write> writes(1);
  writes[0].database = std::move(*request.mutable_db());
  writes[0].forms = composite_source(std::move(*request.mutable_tx_data()), "tx_data");
  writes[0].author = caller->name;
  if (request.has_expected_basis_t()) writes[0].expected_basis = request.expected_basis_t();
  const auto done = [reply](engine::Receipts receipts) {
    reply([receipts = std::move(receipts)] { return to_response(receipts.front()); });
  };
  service::submit(engine, writes, done, false, lend_thread);
  return {};
}

Status transact(Engine& engine, pb::TransactRequest request, const service::Caller& caller,
                const Reply& reply) {
  VARVE_TRY(check_version(request.protocol_version()));
  return transact_any_version(engine, std::move(request), caller, reply);
}

Status subscribe_any_version(Engine& engine, const pb::SubscribeRequest& request, Call& call) {
  pb::SubscribeItem item;
  const service::Subscriber subscriber{
      .begin =
          [&](const engine::Snapshot& snapshot) {
            pb::Handshake& handshake = *item.mutable_handshake();
            handshake.set_basis_t(snapshot.db.basis());
            handshake.set_index_basis_t(snapshot.index_basis);
            handshake.set_schema(schema_table(snapshot.db.schema()));
            handshake.set_heartbeat_interval_ms(service::kHeartbeatInterval);
            return write(call, item);
          },
      .report =
          [&](const Transaction& transaction) {
            to_wire(transaction, *item.mutable_report());
            return write(call, item);
          },
      .indexed =
          [&](T index_basis) {
            item.mutable_index_basis()->set_index_basis_t(index_basis);
            return write(call, item);
          },
      .heartbeat =
          [&](T basis) {
            item.mutable_heartbeat()->set_basis_t(basis);
            return write(call, item);
          }};
  return service::subscribe(engine, request.db(), request.from_basis_t(), subscriber, call.stop());
}

Status subscribe(Engine& engine, const pb::SubscribeRequest& request, Call& call) {
  VARVE_TRY(check_version(request.protocol_version()));
  return subscribe_any_version(engine, request, call);
}

Result<pb::SyncResponse> sync(const service::Host& host, const pb::SyncRequest& request,
                              const Cancellation& stop) {
  VARVE_TRY(service::sync(host, stop));
  VARVE_ASSIGN(const T basis,
               service::wait_for_basis(host.engine, request.db(), request.t(), stop));
  pb::SyncResponse response;
  response.set_basis_t(basis);
  return response;
}

// For a single server the folder's lock stands in for a lease, and has no expiry to report.
Result<pb::StatusResponse> status(const service::Host& host, const pb::StatusRequest& request,
                                  const Cancellation& /*stop*/) {
  VARVE_ASSIGN(const auto stats, service::database_stats(host.engine, {.database = request.db()}));
  const engine::Statistics counters = host.engine.statistics();
  const service::ServerStatus server = service::server_status(host);
  pb::StatusResponse response;
  response.set_basis_t(stats.basis);
  response.set_index_basis_t(stats.index_basis);
  response.set_index_lag(stats.basis - stats.index_basis);
  response.set_datom_count(stats.datoms);
  response.set_entity_count(stats.entities);
  response.set_attribute_count(stats.attributes);
  response.set_lease_owner(host.router == nullptr ? "varve" : server.leader);
  response.set_lease_owner_endpoint(server.leader.empty() ? "" : "http://" + server.leader);
  response.set_lease_version(server.epoch);
  response.set_lease_expires_unix_ms(server.lease_expiry);
  response.set_transaction_count(counters.transactions);
  response.set_transaction_failure_count(counters.refusals);
  response.set_transaction_queue_depth(counters.queued_writes);
  response.set_indexing_runs(counters.indexing_runs);
  response.set_gc_runs(counters.gc_runs);
  response.set_gc_swept_blobs(counters.swept_blobs);
  return response;
}

}  // namespace

void add_corium_transactor(Methods& methods, const service::Host& host) {
  Engine& engine = host.engine;
  ServiceBuilder transactor(methods, "corium.v1.Transactor", engine);
  transactor.leader().prompt("Transact", transact);
  transactor.stream("Subscribe", Lane::kFeeds, subscribe);
  ServiceBuilder hosted(methods, "corium.v1.Transactor", host);
  hosted.unary("Sync", sync, Lane::kFeeds);
  hosted.unary("Status", status);

  ServiceBuilder peer_server(methods, "corium.v1.PeerServer", engine);
  peer_server.leader().prompt("Transact", transact_any_version);
  peer_server.stream("Subscribe", Lane::kFeeds, subscribe_any_version);
}

}  // namespace varve::net
