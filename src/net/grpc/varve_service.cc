#include "edn/text.h"
#include "net/grpc/backup_calls.h"
#include "net/grpc/corium_codec.h"
#include "net/grpc/handlers.h"
#include "net/grpc/services.h"
#include "net/grpc/varve_codec.h"
#include "service/admin.h"
#include "service/entities.h"
#include "service/follow.h"
#include "service/queries.h"
#include "service/token_listings.h"

namespace varve::net {
namespace {

using engine::Engine;

// Gathers rows into chunks, in either encoding.
class RowChunks {
 public:
  RowChunks(Call& call, v1::Encoding encoding)
      : call_(call), composite_(encoding == v1::ENCODING_COMPOSITE) {}

  Status add(std::span<const edn::Form> cells) {
    const edn::Form row = edn::Form::vector({cells.begin(), cells.end()});
    if (composite_) {
      list_.add(row);
    } else {
      text_.append(count_ == 0 ? "[" : " ").append(edn::print(row));
    }
    if (++count_ < kChunkItems && list_.bytes() + text_.size() < kChunkBytes) return {};
    return write(call_, take());
  }

  void finish() {
    if (count_ > 0) call_.send_last(take().SerializeAsString());
  }

 private:
  v1::QueryResponse take() {
    v1::QueryResponse response;
    if (composite_) {
      response.mutable_rows()->set_composite(list_.take_vector());
    } else {
      response.mutable_rows()->set_edn(std::exchange(text_, {}) + "]");
    }
    count_ = 0;
    return response;
  }

  Call& call_;
  bool composite_;
  ListEncoder list_;
  std::string text_;
  std::size_t count_ = 0;
};

// A visitor that sends each item as a message.
template <typename Message>
auto sender(Call& call, v1::Encoding encoding) {
  return [&call, encoding](const auto& item) {
    Message message;
    to_wire(item, encoding, message);
    return write(call, message);
  };
}

Status query_rows(Engine& engine, const v1::QueryRequest& request, Call& call) {
  RowChunks chunks(call, request.encoding());
  const auto begin = [&](const query::Header& header) {
    v1::QueryResponse response;
    to_wire(header, request.encoding(), *response.mutable_header());
    return write(call, response);
  };
  const auto row = [&](std::span<const edn::Form> cells) { return chunks.add(cells); };
  VARVE_TRY(service::run_query(engine, from_wire(request), {begin, row}, call.stop()));
  chunks.finish();
  return {};
}

Result<v1::ExplainResponse> explain(Engine& engine, const v1::QueryRequest& request,
                                    const Cancellation& /*stop*/) {
  v1::ExplainResponse response;
  VARVE_ASSIGN(*response.mutable_plan(), service::explain(engine, from_wire(request)));
  return response;
}

Result<v1::PullResponse> pull_entity(Engine& engine, const v1::PullRequest& request,
                                     const Cancellation& stop) {
  VARVE_ASSIGN(const edn::Form result,
               service::pull(engine, from_wire(request.view()), from_wire(request.pattern()),
                             from_wire(request.entity()), stop));
  v1::PullResponse response;
  to_wire(result, request.encoding(), *response.mutable_result());
  return response;
}

Status read_log(Engine& engine, const v1::LogRequest& request, Call& call) {
  return service::read_log(engine, request.database(), request.from_t(), request.follow(),
                           sender<v1::LogEntry>(call, request.encoding()), call.stop());
}

Status history(Engine& engine, const v1::HistoryRequest& request, Call& call) {
  return service::entity_history(engine, request.database(), from_wire(request.entity()),
                                 sender<v1::Revision>(call, request.encoding()));
}

Result<v1::CreateDatabaseResponse> create_database(Engine& engine,
                                                   const v1::CreateDatabaseRequest& request,
                                                   const Cancellation& /*stop*/) {
  VARVE_ASSIGN(const bool created,
               service::create_database(engine, request.database(), from_wire(request.schema())));
  v1::CreateDatabaseResponse response;
  response.set_created(created);
  return response;
}

Result<v1::DeleteDatabaseResponse> delete_database(Engine& engine,
                                                   const v1::DeleteDatabaseRequest& request,
                                                   const Cancellation& /*stop*/) {
  VARVE_ASSIGN(const bool deleted, engine.delete_database(request.database()));
  v1::DeleteDatabaseResponse response;
  response.set_deleted(deleted);
  return response;
}

Result<v1::ForkDatabaseResponse> fork_database(Engine& engine,
                                               const v1::ForkDatabaseRequest& request,
                                               const Cancellation& /*stop*/) {
  VARVE_ASSIGN(const std::optional<T> basis,
               service::fork_database(engine, request.database(), request.target(),
                                      from_wire(request.as_of())));
  v1::ForkDatabaseResponse response;
  if (basis) response.set_basis(*basis);
  return response;
}

Result<v1::ListDatabasesResponse> list_databases(Engine& engine,
                                                 const v1::ListDatabasesRequest& /*request*/,
                                                 Call& call) {
  v1::ListDatabasesResponse response;
  for (std::string& name : service::readable_databases(engine, call.caller()))
    response.add_databases(std::move(name));
  return response;
}

Result<v1::DatabaseStatsResponse> database_stats(Engine& engine,
                                                 const v1::DatabaseStatsRequest& request,
                                                 const Cancellation& /*stop*/) {
  VARVE_ASSIGN(const auto counts, service::database_stats(engine, from_wire(request.view())));
  v1::DatabaseStatsResponse response;
  to_wire(counts, response);
  return response;
}

Result<v1::IndexNowResponse> index_now(Engine& engine, const v1::IndexNowRequest& request,
                                       const Cancellation& /*stop*/) {
  VARVE_ASSIGN(const T basis, engine.index_now(request.database()));
  v1::IndexNowResponse response;
  response.set_index_basis(basis);
  return response;
}

Result<v1::CollectGarbageResponse> collect_garbage(Engine& engine,
                                                   const v1::CollectGarbageRequest& request,
                                                   const Cancellation& /*stop*/) {
  std::optional<Millis> retention;
  if (request.has_retention_ms()) retention = request.retention_ms();
  VARVE_ASSIGN(const std::uint64_t swept, service::collect_garbage(engine, retention));
  v1::CollectGarbageResponse response;
  response.set_swept_blobs(swept);
  return response;
}

Result<v1::SyncResponse> sync_reads(const service::Host& host, const v1::SyncRequest& /*request*/,
                                    const Cancellation& stop) {
  VARVE_TRY(service::sync(host, stop));
  return v1::SyncResponse();
}

Result<v1::StatusResponse> server_status(const service::Host& host,
                                         const v1::StatusRequest& /*request*/, Call& call) {
  v1::StatusResponse response;
  to_wire(service::server_status(host, call.caller()), response);
  return response;
}

}  // namespace

void add_varve(Methods& methods, const service::Host& host) {
  ServiceBuilder own(methods, kVarveService, host.engine);
  own.stream("Query", Lane::kRequests, query_rows);
  own.unary("Explain", explain);
  own.unary("Pull", pull_entity);
  own.stream("Log", Lane::kFeeds, read_log);
  own.stream("History", Lane::kLongRequests, history);
  own.leader().unary("CreateDatabase", create_database);
  own.leader().unary("DeleteDatabase", delete_database);
  own.leader().unary("ForkDatabase", fork_database);
  own.dialogue("Backup", Lane::kLongRequests, serve_backup);
  own.leader().dialogue("Restore", Lane::kLongRequests, serve_restore);
  own.unary("ListDatabases", list_databases);
  own.unary("DatabaseStats", database_stats);
  own.leader(Route::kLeaderRepeatable).unary("IndexNow", index_now);
  own.leader(Route::kLeaderRepeatable).unary("CollectGarbage", collect_garbage);

  ServiceBuilder hosted(methods, kVarveService, host);
  hosted.leader().pipeline("Transact", open_transact_stream);
  hosted.unary("Sync", sync_reads, Lane::kChanges);
  // An operator needs it most when requests are waiting for their turn.
  hosted.unary("Status", server_status, Lane::kLongRequests);
}

}  // namespace varve::net
