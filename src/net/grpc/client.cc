#include "net/grpc/client.h"

#include <fmt/format.h>

#include "model/row_codec.h"
#include "net/grpc/backup_calls.h"
#include "net/grpc/channel.h"
#include "net/grpc/handlers.h"
#include "net/grpc/table_codec.h"
#include "net/grpc/varve_codec.h"

namespace varve::net {
namespace {

using google::protobuf::MessageLite;
using service::Source;

// Writes go in requests of about this size, so that the server decodes one as it commits another.
constexpr std::size_t kRequestBytes = kMiB;

const Cancellation kNeverStopped;

std::vector<v1::TransactRequest> to_requests(std::vector<service::Write> writes) {
  std::vector<v1::TransactRequest> requests;
  std::size_t bytes = 0;
  for (service::Write& write : writes) {
    bytes += write.forms.bytes.size();
    if (requests.empty() || bytes > kRequestBytes ||
        std::cmp_equal(requests.back().writes_size(), kMaxWritesPerRequest)) {
      requests.emplace_back();
      bytes = write.forms.bytes.size();
    }
    to_wire(std::move(write), *requests.back().add_writes());
  }
  return requests;
}

template <typename Response>
Result<Response> read_next(ClientCall& call) {
  VARVE_ASSIGN(const std::optional<std::string> bytes, call.read());
  if (!bytes) return unexpected_answer();
  return parse<Response>(*bytes);
}

Status read_end(ClientCall& call) {
  VARVE_ASSIGN(const std::optional<std::string> bytes, call.read());
  if (bytes) return unexpected_answer();
  return {};
}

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

// It asks for forms as EDN, because a decoder bounds how often a composite one may repeat a text.
class RemoteService final : public service::Service {
 public:
  explicit RemoteService(std::unique_ptr<Channel> channel) : channel_(std::move(channel)) {}

  Result<bool> create_database(const std::string& name, const Source& schema) override {
    v1::CreateDatabaseRequest request;
    request.set_database(name);
    to_wire(schema, *request.mutable_schema());
    VARVE_ASSIGN(const auto response, ask<v1::CreateDatabaseResponse>("CreateDatabase", request));
    return response.created();
  }

  Result<bool> delete_database(const std::string& name) override {
    v1::DeleteDatabaseRequest request;
    request.set_database(name);
    VARVE_ASSIGN(const auto response, ask<v1::DeleteDatabaseResponse>("DeleteDatabase", request));
    return response.deleted();
  }

  Result<std::optional<T>> fork_database(const std::string& name, const std::string& target,
                                         std::optional<service::Moment> as_of) override {
    v1::ForkDatabaseRequest request;
    request.set_database(name);
    request.set_target(target);
    if (as_of) to_wire(*as_of, *request.mutable_as_of());
    VARVE_ASSIGN(const auto response, ask<v1::ForkDatabaseResponse>("ForkDatabase", request));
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
    VARVE_ASSIGN(const auto response, ask<v1::IndexNowResponse>("IndexNow", request));
    return response.index_basis();
  }

  Result<std::uint64_t> collect_garbage(std::optional<Millis> retention) override {
    v1::CollectGarbageRequest request;
    if (retention) request.set_retention_ms(*retention);
    VARVE_ASSIGN(const auto response, ask<v1::CollectGarbageResponse>("CollectGarbage", request));
    return response.swept_blobs();
  }

  Result<service::ServerStatus> status() override {
    VARVE_ASSIGN(const auto response, ask<v1::StatusResponse>("Status", v1::StatusRequest()));
    return from_wire(response);
  }

  Result<std::unique_ptr<transfer::Backup>> open_backup(const std::string& name,
                                                        const Cancellation& stop) override {
    VARVE_ASSIGN(auto call, begin("Backup", stop));
    return call_backup(std::move(call), name);
  }

  Result<T> restore_backup(const std::string& name, transfer::Backup& backup,
                           std::optional<service::Moment> as_of,
                           const Cancellation& stop) override {
    VARVE_ASSIGN(const auto call, begin("Restore", stop));
    return call_restore(*call, name, backup, as_of);
  }

  // It keeps one request ahead of the responses. More could fill both ways and stall.
  Result<std::vector<Result<service::Commit>>> transact(
      std::vector<service::Write> writes) override {
    std::vector<Result<service::Commit>> outcomes;
    const std::vector<v1::TransactRequest> requests = to_requests(std::move(writes));
    if (requests.empty()) return outcomes;
    VARVE_ASSIGN(const auto call, begin("Transact", kNeverStopped));
    const auto send = [&](std::size_t i) {
      if (i < requests.size())
        call->write(requests[i].SerializeAsString(), i + 1 == requests.size());
    };
    send(0);
    for (std::size_t i = 0; i < requests.size(); ++i) {
      send(i + 1);
      VARVE_ASSIGN(const auto response, read_next<v1::TransactResponse>(*call));
      if (response.outcomes_size() != requests[i].writes_size()) return unexpected_answer();
      for (const v1::Outcome& outcome : response.outcomes()) outcomes.push_back(from_wire(outcome));
    }
    // Every write has its answer, so however the stream ends now changes nothing.
    std::ignore = read_end(*call);
    return outcomes;
  }

  Status query(const service::Query& query, const service::Results& results,
               const Cancellation& stop) override {
    v1::QueryRequest request;
    to_wire(query, request);
    ResultReader reader(results);
    return each<v1::QueryResponse>("Query", request, stop,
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
    v1::LogRequest request;
    request.set_database(name);
    request.set_from_t(from);
    request.set_follow(follow);
    Status status = visit_each<v1::LogEntry>("Log", request, stop, visit);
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
    VARVE_ASSIGN(const auto outcome, ask<v1::Outcome>("WriteRows", request));
    return from_wire(outcome);
  }

 private:
  Result<std::unique_ptr<ClientCall>> begin(const char* method, const Cancellation& stop) {
    return channel_->call(fmt::format("/{}/{}", kVarveService, method), stop);
  }

  template <typename Response>
  Result<Response> ask(const char* method, const MessageLite& request,
                       const Cancellation& stop = kNeverStopped) {
    VARVE_ASSIGN(const auto call, begin(method, stop));
    call->write(request.SerializeAsString(), true);
    VARVE_ASSIGN(Response response, read_next<Response>(*call));
    VARVE_TRY(read_end(*call));
    return response;
  }

  template <typename Response>
  Status each(const char* method, const MessageLite& request, const Cancellation& stop,
              const Visitor<Response>& take) {
    VARVE_ASSIGN(const auto call, begin(method, stop));
    call->write(request.SerializeAsString(), true);
    while (true) {
      VARVE_ASSIGN(const std::optional<std::string> bytes, call->read());
      if (!bytes) return {};
      VARVE_ASSIGN(const Response response, parse<Response>(*bytes));
      VARVE_TRY(take(response));
    }
  }

  template <typename Response, typename Item>
  Status visit_each(const char* method, const MessageLite& request, const Cancellation& stop,
                    const Visitor<Item>& visit) {
    return each<Response>(method, request, stop, [&](const Response& response) -> Status {
      VARVE_ASSIGN(const Item item, from_wire(response));
      return visit(item);
    });
  }

  std::unique_ptr<Channel> channel_;
};

}  // namespace

std::unique_ptr<service::Service> remote_service(std::vector<std::string> addresses,
                                                 std::string token) {
  return std::make_unique<RemoteService>(open_channel(std::move(addresses), std::move(token)));
}

}  // namespace varve::net
