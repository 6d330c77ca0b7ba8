#include "net/grpc/rules.h"

#include <map>

#include "net/grpc/handlers.h"
#include "wire/corium.pb.h"
#include "wire/varve.pb.h"
#include "wire/varve_duplication.pb.h"
#include "wire/varve_duplication_stream.pb.h"
#include "wire/varve_sinks.pb.h"
#include "wire/varve_sync.pb.h"
#include "wire/varve_tokens.pb.h"

namespace varve::net {
namespace {

using service::Operation;
using Rules = std::map<std::string, Rule, std::less<>>;

// The same for any request.
Rule always(Operation operation) {
  return {operation, [operation](const std::string&) { return Needs{{operation}}; }};
}

// Requests are parsed just as their handlers parse them, so the two cannot differ on a name.
template <typename Request>
Rule judged_by(Operation usual, Needs (*needs)(Operation, const Request&)) {
  return {usual, [usual, needs](const std::string& bytes) -> Result<Needs> {
            VARVE_ASSIGN(const auto request, parse<Request>(bytes));
            return needs(usual, request);
          }};
}

// The database of a request or a view, by whichever name its protocol has for that.
const std::string& database_in(const auto& message) {
  if constexpr (requires { message.database(); }) {
    return message.database();
  } else if constexpr (requires { message.view().database(); }) {
    return message.view().database();
  } else if constexpr (requires { message.db().db(); }) {
    return message.db().db();
  } else {
    return message.db();
  }
}

template <typename Request>
Rule on_database(Operation operation) {
  return judged_by<Request>(operation, [](Operation asked, const Request& request) {
    return Needs{{asked, database_in(request)}};
  });
}

Needs on_each(Operation operation, const auto& items) {
  Needs needs;
  for (const auto& item : items) {
    const std::string& database = database_in(item);
    if (needs.empty() || needs.back().database != database) needs.push_back({operation, database});
  }
  return needs;
}

template <typename Response>
Rule with_verdict(Rule rule, Status (*verdict)(const Response&)) {
  rule.verdict = [verdict](const std::string& bytes) -> Status {
    VARVE_ASSIGN(const auto response, parse<Response>(bytes));
    return verdict(response);
  };
  return rule;
}

Status done_unless(bool refused, std::string cause) {
  return refused ? fail(Code::kConflict, std::move(cause)) : Status();
}

template <typename Request, typename Response>
Rule creation_rule() {
  return with_verdict<Response>(
      on_database<Request>(Operation::kCreateDatabase),
      [](const Response& response) { return done_unless(!response.created(), "it exists"); });
}

template <typename Request, typename Response>
Rule deletion_rule() {
  return with_verdict<Response>(
      on_database<Request>(Operation::kDeleteDatabase),
      [](const Response& response) { return done_unless(!response.deleted(), "there is none"); });
}

template <typename Request, typename Response>
Rule fork_rule(bool (Response::*created)() const) {
  Rule rule =
      judged_by<Request>(Operation::kForkDatabase, [](Operation fork, const Request& request) {
        return Needs{{fork, database_in(request), request.target()}, {fork, request.target()}};
      });
  rule.verdict = [created](const std::string& bytes) -> Status {
    VARVE_ASSIGN(const auto response, parse<Response>(bytes));
    return done_unless(!(response.*created)(), "the target exists");
  };
  return rule;
}

Rules corium_rules() {
  namespace pb = corium::v1;
  using enum Operation;
  const Rule query = judged_by<pb::QueryRequest>(
      kRead, [](Operation read, const pb::QueryRequest& r) { return on_each(read, r.dbs()); });
  return {
      {"/corium.v1.Transactor/Transact", on_database<pb::TransactRequest>(kWrite)},
      {"/corium.v1.Transactor/Subscribe", on_database<pb::SubscribeRequest>(kRead)},
      {"/corium.v1.Transactor/Sync", on_database<pb::SyncRequest>(kRead)},
      {"/corium.v1.Transactor/Status", on_database<pb::StatusRequest>(kRead)},
      {"/corium.v1.Catalog/CreateDatabase",
       creation_rule<pb::CreateDatabaseRequest, pb::CreateDatabaseResponse>()},
      {"/corium.v1.Catalog/DeleteDatabase",
       deletion_rule<pb::DeleteDatabaseRequest, pb::DeleteDatabaseResponse>()},
      {"/corium.v1.Catalog/ForkDatabase",
       fork_rule<pb::ForkDatabaseRequest>(&pb::ForkDatabaseResponse::created)},
      {"/corium.v1.Catalog/ListDatabases", always(kLook)},
      {"/corium.v1.Catalog/GcDeletedDatabases", always(kCollectGarbage)},
      {"/corium.v1.Catalog/RequestIndex", on_database<pb::RequestIndexRequest>(kIndexNow)},
      {"/corium.v1.Catalog/SetIndexPolicy",
       on_database<pb::SetIndexPolicyRequest>(kSetIndexPolicy)},
      {"/corium.v1.PeerServer/Query", query},
      {"/corium.v1.PeerServer/Pull", on_database<pb::PullRequest>(kRead)},
      {"/corium.v1.PeerServer/Transact", on_database<pb::TransactRequest>(kWrite)},
      {"/corium.v1.PeerServer/Datoms", on_database<pb::DatomsRequest>(kRead)},
      {"/corium.v1.PeerServer/TxRange", on_database<pb::TxRangeRequest>(kRead)},
      {"/corium.v1.PeerServer/DbStats", on_database<pb::DbStatsRequest>(kRead)},
      {"/corium.v1.PeerServer/Subscribe", on_database<pb::SubscribeRequest>(kRead)},
  };
}

Rules database_rules() {
  using enum Operation;
  const Rule query = judged_by<v1::QueryRequest>(
      kRead, [](Operation read, const v1::QueryRequest& r) { return on_each(read, r.sources()); });
  const Rule transact = judged_by<v1::TransactRequest>(
      kWrite, [](Operation op, const v1::TransactRequest& r) { return on_each(op, r.writes()); });
  Rule backup = on_database<v1::BackupRequest>(kBackUp);
  backup.ends_by_cancelling = true;
  return {
      {"/varve.v1.Varve/Transact", transact},
      {"/varve.v1.Varve/Sync", always(kLook)},
      {"/varve.v1.Varve/Query", query},
      {"/varve.v1.Varve/Explain", query},
      {"/varve.v1.Varve/Pull", on_database<v1::PullRequest>(kRead)},
      {"/varve.v1.Varve/Log", on_database<v1::LogRequest>(kRead)},
      {"/varve.v1.Varve/History", on_database<v1::HistoryRequest>(kRead)},
      {"/varve.v1.Varve/Tables", on_database<v1::TablesRequest>(kRead)},
      {"/varve.v1.Varve/ReadRows", on_database<v1::ReadRowsRequest>(kRead)},
      {"/varve.v1.Varve/WriteRows", on_database<v1::WriteRowsRequest>(kWrite)},
      {"/varve.v1.Varve/CreateDatabase",
       creation_rule<v1::CreateDatabaseRequest, v1::CreateDatabaseResponse>()},
      {"/varve.v1.Varve/DeleteDatabase",
       deletion_rule<v1::DeleteDatabaseRequest, v1::DeleteDatabaseResponse>()},
      {"/varve.v1.Varve/ForkDatabase",
       fork_rule<v1::ForkDatabaseRequest>(&v1::ForkDatabaseResponse::has_basis)},
      {"/varve.v1.Varve/ListDatabases", always(kLook)},
      {"/varve.v1.Varve/DatabaseStats", on_database<v1::DatabaseStatsRequest>(kRead)},
      {"/varve.v1.Varve/IndexNow", on_database<v1::IndexNowRequest>(kIndexNow)},
      {"/varve.v1.Varve/CollectGarbage", always(kCollectGarbage)},
      {"/varve.v1.Varve/Status", always(kLook)},
      {"/varve.v1.Varve/Backup", backup},
      {"/varve.v1.Varve/Restore", on_database<v1::RestoreRequest>(kRestore)},
  };
}

// For an operation on the server, whose request names something in `field`.
template <typename Request>
Rule on_server(Operation operation, const std::string& (Request::*field)() const) {
  return {operation, [operation, field](const std::string& bytes) -> Result<Needs> {
            VARVE_ASSIGN(const auto request, parse<Request>(bytes));
            return Needs{{operation, {}, (request.*field)()}};
          }};
}

Rules server_rules() {
  using enum Operation;
  return {
      {"/grpc.health.v1.Health/Check", always(kPublic)},
      {"/grpc.health.v1.Health/Watch", always(kPublic)},
      {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", always(kLook)},
      {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", always(kLook)},
      {"/varve.v1.Cluster/Status", always(kLook)},
      {"/varve.v1.Cluster/Failover", on_server(kFailOver, &v1::FailoverRequest::to)},
      {"/varve.v1.Cluster/RebuildNode", on_server(kRebuildNode, &v1::RebuildNodeRequest::address)},
      {"/varve.v1.Cluster/Forward", always(kActAsServer)},
      {"/varve.v1.Cluster/Confirm", always(kActAsServer)},
      {"/varve.v1.Cluster/Announce", always(kActAsServer)},
      {"/varve.v1.Tokens/CreateToken", on_server(kCreateToken, &v1::CreateTokenRequest::name)},
      {"/varve.v1.Tokens/ListTokens", always(kListTokens)},
      {"/varve.v1.Tokens/RevokeToken", on_server(kRevokeToken, &v1::RevokeTokenRequest::name)},
  };
}

Needs needs_of_sink(Operation operation, const v1::SinkName& sink) {
  return {{operation, sink.database(), sink.name()}};
}

Needs needs_of_sink_change(Operation otherwise, const v1::ChangeSinkRequest& request) {
  using Request = v1::ChangeSinkRequest;
  Operation operation = otherwise;
  if (request.change() == Request::PAUSE) operation = Operation::kPauseSink;
  if (request.change() == Request::RESUME) operation = Operation::kResumeSink;
  if (request.change() == Request::BACKFILL) operation = Operation::kBackfillSink;
  return needs_of_sink(operation, request.sink());
}

// Any other change is made in a device's name.
Needs needs_of_sync_change(Operation enable, const v1::SyncChange& change) {
  const std::string& database = change.database();
  if (change.has_enable()) return {{enable, database, change.enable().name()}};
  if (change.has_disable()) return {{Operation::kDisableSync, database, change.disable()}};
  if (change.has_revoke()) return {{Operation::kRevokeDevice, database, change.revoke()}};
  return {{Operation::kActAsServer}};
}

Needs needs_of_modification(Operation modify, const v1::ModifyDuplicationRequest& request) {
  std::string what = request.has_dupid() ? std::to_string(request.dupid()) : request.remote();
  if (request.has_status()) what += " " + v1::DuplicationStatus_Name(request.status());
  if (request.has_fail_mode()) what += " " + v1::DuplicationFailMode_Name(request.fail_mode());
  return {{modify, request.database(), what}};
}

template <typename Response>
Status duplication_verdict(const Response& response) {
  return done_unless(response.verdict().err() != v1::DuplicationVerdict::ERR_OK,
                     response.verdict().hint());
}

Rules follower_rules() {
  using enum Operation;
  const Rule add_sink = judged_by<v1::AddSinkRequest>(
      kAddSink,
      [](Operation add, const v1::AddSinkRequest& r) { return needs_of_sink(add, r.sink()); });
  const Rule add_duplication = judged_by<v1::AddDuplicationRequest>(
      kAddDuplication, [](Operation add, const v1::AddDuplicationRequest& r) {
        return Needs{{add, r.database(), r.remote()}};
      });
  return {
      {"/varve.v1.Sinks/AddSink", add_sink},
      {"/varve.v1.Sinks/ChangeSink", judged_by(kRemoveSink, needs_of_sink_change)},
      {"/varve.v1.Sinks/ListSinks", on_database<v1::ListSinksRequest>(kRead)},
      {"/varve.v1.Sinks/WaitForSink", judged_by(kRead, needs_of_sink)},
      {"/varve.v1.Sinks/VerifySink", judged_by(kVerifySink, needs_of_sink)},
      {"/varve.v1.DeviceSync/ChangeSync", judged_by(kEnableSync, needs_of_sync_change)},
      {"/varve.v1.DeviceSync/DescribeSync", on_database<v1::SyncDatabase>(kRead)},
      {"/varve.v1.DeviceSync/ListDevices", on_database<v1::SyncDatabase>(kListDevices)},
      {"/varve.v1.Duplications/AddDuplication",
       with_verdict(add_duplication, &duplication_verdict<v1::AddDuplicationResponse>)},
      {"/varve.v1.Duplications/ModifyDuplication",
       with_verdict(judged_by(kModifyDuplication, needs_of_modification),
                    &duplication_verdict<v1::ModifyDuplicationResponse>)},
      {"/varve.v1.Duplications/QueryDuplication", on_database<v1::QueryDuplicationRequest>(kRead)},
      {"/varve.v1.Duplications/WaitForDuplication",
       on_database<v1::WaitForDuplicationRequest>(kRead)},
      {"/varve.v1.Duplications/PromoteDatabase",
       on_database<v1::PromoteDatabaseRequest>(kPromoteDatabase)},
      // Its hello may come in pieces, so the handler asks for kFeedFollower once that is whole.
      {"/varve.v1.Shipping/Ship", always(kLook)},
      {"/varve.v1.Shipping/Retire", on_database<v1::RetireRequest>(kRetireDatabase)},
  };
}

}  // namespace

const Rule* rule_for(std::string_view path) {
  static const Rules kRules = [] {
    Rules all;
    for (const auto part : {corium_rules, database_rules, server_rules, follower_rules}) {
      all.merge(part());
    }
    return all;
  }();
  const auto found = kRules.find(path);
  return found == kRules.end() ? nullptr : &found->second;
}

}  // namespace varve::net
