#include "net/grpc/client.h"

#include "model/row_codec.h"
#include "net/grpc/asking.h"
#include "net/grpc/backup_calls.h"
#include "net/grpc/table_codec.h"
#include "net/grpc/transact_call.h"
#include "net/grpc/varve_codec.h"

namespace varve::net {
namespace {

using google::protobuf::MessageLite;
using service::Source;
using Attempt = ServerList::Attempt;
using Effect = ServerList::Effect;

const Cancellation kNeverStopped;

// Reads one log from any number of servers in turn. Each is asked for the last transaction seen
// too, which shows whether the database is still the same one.
class LogReader {
 public:
  LogReader(const std::string& name, T from, bool follow,
            const service::Service::Visitor<service::LogEntry>& visit)
      : visit_(visit) {
    request_.set_database(name);
    request_.set_from_t(from);
    request_.set_follow(follow);
  }

  Status resume(Attempt& attempt) {
    // A server that lags may not know the database yet. Without a leader, it is the best there is.
    if (std::exchange(begun_, true))
      attempt.progressed = attempt.sync().has_value() && request_.follow();
    return take_each<v1::LogEntry>(attempt, kVarveService, "Log", request_,
                                   [&](const v1::LogEntry& entry) {
                                     Status taken = take(entry);
                                     attempt.progressed = true;
                                     attempt.last = !taken;
                                     return taken;
                                   });
  }

 private:
  Status take(const v1::LogEntry& message) {
    if (last_instant_ && message.t() == request_.from_t()) {
      if (message.instant() == last_instant_) return {};
      return fail(Code::kNotFound, "database " + request_.database() + " was deleted");
    }
    VARVE_ASSIGN(const service::LogEntry entry, from_wire(message));
    request_.set_from_t(entry.t);
    last_instant_ = entry.instant;
    return visit_(entry);
  }

  const service::Service::Visitor<service::LogEntry>& visit_;
  v1::LogRequest request_;
  std::optional<Millis> last_instant_;  // of the transaction at from_t, once that has been seen
  bool begun_ = false;
};

// Passes a query's responses on, checking that they come in order and have the header's width.
class ResultReader {
 public:
  explicit ResultReader(const service::Results& results) : results_(results) {}

  Status take(const v1::QueryResponse& response) {
    if (response.has_header() == begun_) return unexpected_answer();
    if (!begun_) {
      VARVE_ASSIGN(const query::Header header, from_wire(response.header()));
      begun_ = true;
      width_ = header.columns.size();
      return results_.begin(header);
    }
    VARVE_ASSIGN(const edn::Form rows, from_wire(response.rows()));
    for (const edn::Form& row : rows.items()) {
      if (row.items().size() != width_) return unexpected_answer();
      VARVE_TRY(results_.row(row.items()));
    }
    return {};
  }

 private:
  const service::Results& results_;
  bool begun_ = false;
  std::size_t width_ = 0;
};

class RemoteService final : public service::Service {
 public:
  explicit RemoteService(RemoteOptions options) : servers_(std::move(options)) {}

  Result<bool> create_database(const std::string& name, const Source& schema) override {
    v1::CreateDatabaseRequest request;
    request.set_database(name);
    to_wire(schema, *request.mutable_schema());
    VARVE_ASSIGN(const auto response,
                 change<v1::CreateDatabaseResponse>("CreateDatabase", request));
    return response.created();
  }

  Result<bool> delete_database(const std::string& name) override {
    v1::DeleteDatabaseRequest request;
    request.set_database(name);
    VARVE_ASSIGN(const auto response,
                 change<v1::DeleteDatabaseResponse>("DeleteDatabase", request));
    return response.deleted();
  }

  Result<std::optional<T>> fork_database(const std::string& name, const std::string& target,
                                         std::optional<service::Moment> as_of) override {
    v1::ForkDatabaseRequest request;
    request.set_database(name);
    request.set_target(target);
    if (as_of) to_wire(*as_of, *request.mutable_as_of());
    VARVE_ASSIGN(const auto response, change<v1::ForkDatabaseResponse>("ForkDatabase", request));
    return response.has_basis() ? std::optional<T>(response.basis()) : std::nullopt;
  }

  Result<std::vector<std::string>> list_databases() override {
    VARVE_ASSIGN(const auto response,
                 ask<v1::ListDatabasesResponse>("ListDatabases", v1::ListDatabasesRequest()));
    return std::vector<std::string>(response.databases().begin(), response.databases().end());
  }

  Result<service::DatabaseStats> database_stats(const service::View& view) override {
    v1::DatabaseStatsRequest request;
    to_wire(view, *request.mutable_view());
    VARVE_ASSIGN(const auto response, ask<v1::DatabaseStatsResponse>("DatabaseStats", request));
    return from_wire(response);
  }

  Result<T> index_now(const std::string& name) override {
    v1::IndexNowRequest request;
    request.set_database(name);
    VARVE_ASSIGN(const auto response,
                 change<v1::IndexNowResponse>("IndexNow", request, Effect::kRepeatableChange));
    return response.index_basis();
  }

  Result<std::uint64_t> collect_garbage(std::optional<Millis> retention) override {
    v1::CollectGarbageRequest request;
    if (retention) request.set_retention_ms(*retention);
    VARVE_ASSIGN(const auto response, change<v1::CollectGarbageResponse>(
                                          "CollectGarbage", request, Effect::kRepeatableChange));
    return response.swept_blobs();
  }

  Result<service::ServerStatus> status() override {
    VARVE_ASSIGN(const auto response, ask<v1::StatusResponse>("Status", v1::StatusRequest()));
    return from_wire(response);
  }

  Result<std::unique_ptr<transfer::Backup>> open_backup(const std::string& name,
                                                        const Cancellation& stop) override {
    std::unique_ptr<transfer::Backup> backup;
    VARVE_TRY(servers_.read(stop, [&](Attempt& attempt) -> Status {
      VARVE_ASSIGN(auto call, attempt.call(method_path(kVarveService, "Backup")));
      VARVE_ASSIGN(backup, call_backup(std::move(call), name));
      return {};
    }));
    return backup;
  }

  Result<T> restore_backup(const std::string& name, transfer::Backup& backup,
                           std::optional<service::Moment> as_of,
                           const Cancellation& stop) override {
    T basis = 0;
    VARVE_TRY(servers_.persist(Effect::kChange, stop, [&](Attempt& attempt) -> Status {
      VARVE_ASSIGN(const auto call, attempt.call(method_path(kVarveService, "Restore")));
      VARVE_ASSIGN(basis, call_restore(*call, name, backup, as_of));
      return {};
    }));
    return basis;
  }

  Result<service::Outcomes> transact(std::vector<service::Write> writes) override {
    return call_transact(servers_, std::move(writes));
  }

  Status query(const service::Query& query, const service::Results& results,
               const Cancellation& stop) override {
    v1::QueryRequest request;
    to_wire(query, request);
    ResultReader reader(results);
    return read_each<v1::QueryResponse>(
        servers_, kVarveService, "Query", request, stop,
        [&](const auto& response) { return reader.take(response); });
  }

  Result<std::string> explain(const service::Query& query) override {
    v1::QueryRequest request;
    to_wire(query, request);
    VARVE_ASSIGN(const auto response, ask<v1::ExplainResponse>("Explain", request));
    return response.plan();
  }

  Result<edn::Form> pull(const service::View& view, const Source& pattern, const Source& entity,
                         const Cancellation& stop) override {
    v1::PullRequest request;
    to_wire(view, *request.mutable_view());
    to_wire(pattern, *request.mutable_pattern());
    to_wire(entity, *request.mutable_entity());
    VARVE_ASSIGN(const auto response, ask<v1::PullResponse>("Pull", request, stop));
    return from_wire(response.result());
  }

  Status log(const std::string& name, T from, bool follow, const Visitor<service::LogEntry>& visit,
             const Cancellation& stop) override {
    LogReader reader(name, from, follow, visit);
    Status status = servers_.read(stop, [&](Attempt& attempt) { return reader.resume(attempt); });
    return follow && stop.cancelled() ? Status() : status;
  }

  Status history(const std::string& name, const Source& entity,
                 const Visitor<service::Revision>& visit) override {
    v1::HistoryRequest request;
    request.set_database(name);
    to_wire(entity, *request.mutable_entity());
    return visit_each<v1::Revision>("History", request, kNeverStopped, visit);
  }

  Result<std::vector<table::Table>> tables(const service::View& view) override {
    v1::TablesRequest request;
    to_wire(view, *request.mutable_view());
    VARVE_ASSIGN(const auto response, ask<v1::TablesResponse>("Tables", request));
    std::vector<table::Table> all;
    for (const v1::Table& table : response.tables()) {
      VARVE_ASSIGN(all.emplace_back(), from_wire(table));
    }
    return all;
  }

  Status read_rows(const service::RowScan& scan, const Visitor<RowBatch>& visit,
                   const Cancellation& stop) override {
    v1::ReadRowsRequest request;
    to_wire(scan, request);
    return visit_each<v1::Rows>("ReadRows", request, stop, visit);
  }

  Result<service::Commit> write_rows(const std::string& database, RowBatch rows) override {
    v1::WriteRowsRequest request;
    request.set_database(database);
    request.mutable_rows()->set_encoded(encode_rows(rows));
    service::Commit commit;
    // Rows are written by key, so writing them a second time changes nothing.
    VARVE_TRY(
        servers_.persist(Effect::kRepeatableChange, kNeverStopped, [&](Attempt& attempt) -> Status {
          VARVE_ASSIGN(const auto outcome,
                       net::ask<v1::Outcome>(attempt, kVarveService, "WriteRows", request));
          VARVE_ASSIGN(commit, from_wire(outcome));
          return {};
        }));
    return commit;
  }

 private:
  template <typename Response>
  Result<Response> ask(const char* method, const MessageLite& request,
                       const Cancellation& stop = kNeverStopped) {
    return read_one<Response>(servers_, kVarveService, method, request, stop);
  }

  template <typename Response>
  Result<Response> change(const char* method, const MessageLite& request,
                          Effect effect = Effect::kChange) {
    return net::ask<Response>(servers_, effect, kVarveService, method, request, kNeverStopped);
  }

  template <typename Response, typename Item>
  Status visit_each(const char* method, const MessageLite& request, const Cancellation& stop,
                    const Visitor<Item>& visit) {
    return read_each<Response>(servers_, kVarveService, method, request, stop,
                               [&](const Response& response) -> Status {
                                 VARVE_ASSIGN(const Item item, from_wire(response));
                                 return visit(item);
                               });
  }

  ServerList servers_;
};

}  // namespace

std::unique_ptr<service::Service> remote_service(RemoteOptions options) {
  return std::make_unique<RemoteService>(std::move(options));
}

std::unique_ptr<service::Service> remote_service(std::vector<std::string> addresses,
                                                 std::string token) {
  return remote_service(RemoteOptions{std::move(addresses), {std::move(token)}});
}

}  // namespace varve::net
