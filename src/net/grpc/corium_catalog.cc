#include "net/grpc/corium_codec.h"
#include "net/grpc/handlers.h"
#include "net/grpc/services.h"
#include "service/admin.h"
#include "service/token_listings.h"
#include "wire/corium.pb.h"

namespace varve::net {
namespace {

namespace pb = corium::v1;
using engine::Engine;

Result<pb::CreateDatabaseResponse> create(Engine& engine, const pb::CreateDatabaseRequest& request,
                                          const Cancellation& /*stop*/) {
  if (!request.storage_key().empty()) {
    return fail(Code::kUnsupported, "Varve does not encrypt databases", "storage_key",
                "leave it empty, and encrypt the disk instead");
  }
  const service::Source schema = composite_vector(request.schema(), "schema");
  VARVE_ASSIGN(const bool created, service::create_database(engine, request.db(), schema));
  pb::CreateDatabaseResponse response;
  response.set_created(created);
  return response;
}

Result<pb::DeleteDatabaseResponse> remove(Engine& engine, const pb::DeleteDatabaseRequest& request,
                                          const Cancellation& /*stop*/) {
  VARVE_ASSIGN(const bool deleted, engine.delete_database(request.db()));
  pb::DeleteDatabaseResponse response;
  response.set_deleted(deleted);
  return response;
}

Result<pb::ForkDatabaseResponse> fork(Engine& engine, const pb::ForkDatabaseRequest& request,
                                      const Cancellation& /*stop*/) {
  std::optional<service::Moment> as_of;
  if (request.as_of_t() != 0) as_of = {saturate(request.as_of_t())};
  VARVE_ASSIGN(const std::optional<T> basis,
               service::fork_database(engine, request.db(), request.target(), as_of));
  pb::ForkDatabaseResponse response;
  response.set_created(basis.has_value());
  response.set_basis_t(basis.value_or(0));
  return response;
}

Result<pb::ListDatabasesResponse> list(Engine& engine, const pb::ListDatabasesRequest& /*request*/,
                                       Call& call) {
  pb::ListDatabasesResponse response;
  for (std::string& name : service::readable_databases(engine, call.caller()))
    response.add_dbs(std::move(name));
  return response;
}

Result<pb::GcDeletedDatabasesResponse> collect(Engine& engine,
                                               const pb::GcDeletedDatabasesRequest& request,
                                               const Cancellation& /*stop*/) {
  std::optional<Millis> retention;
  if (request.has_retention_millis()) retention = saturate(request.retention_millis());
  VARVE_ASSIGN(const std::uint64_t swept, service::collect_garbage(engine, retention));
  pb::GcDeletedDatabasesResponse response;
  response.set_swept_blobs(swept);
  return response;
}

Result<pb::RequestIndexResponse> request_index(Engine& engine,
                                               const pb::RequestIndexRequest& request,
                                               const Cancellation& /*stop*/) {
  VARVE_ASSIGN(const T basis, engine.index_now(request.db()));
  pb::RequestIndexResponse response;
  response.set_index_basis_t(basis);
  return response;
}

Result<pb::SetIndexPolicyResponse> set_policy(Engine& engine,
                                              const pb::SetIndexPolicyRequest& request,
                                              const Cancellation& /*stop*/) {
  service::IndexPolicyChange change;
  if (request.has_interval_ms()) change.interval = saturate(request.interval_ms());
  if (request.has_backoff()) change.backoff = request.backoff();
  if (request.has_tail_threshold()) change.tail_threshold = request.tail_threshold();
  if (request.has_tail_deadline_ms()) change.tail_deadline = saturate(request.tail_deadline_ms());
  VARVE_ASSIGN(const auto policy, service::change_index_policy(engine, request.db(), change));
  pb::SetIndexPolicyResponse response;
  response.set_interval_ms(policy.interval);
  response.set_backoff(policy.backoff);
  response.set_tail_threshold(policy.tail_threshold);
  response.set_tail_deadline_ms(policy.tail_deadline);
  return response;
}

}  // namespace

void add_corium_catalog(Methods& methods, Engine& engine) {
  ServiceBuilder catalog(methods, "corium.v1.Catalog", engine);
  catalog.leader().unary("CreateDatabase", create);
  catalog.leader().unary("DeleteDatabase", remove);
  catalog.leader().unary("ForkDatabase", fork);
  catalog.unary("ListDatabases", list);
  catalog.leader(Route::kLeaderRepeatable).unary("GcDeletedDatabases", collect);
  catalog.leader(Route::kLeaderRepeatable).unary("RequestIndex", request_index);
  catalog.leader(Route::kLeaderRepeatable).unary("SetIndexPolicy", set_policy);
}

}  // namespace varve::net
