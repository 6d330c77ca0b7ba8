#include "net/thrift/meta_calls.h"

#include <thrift/protocol/TBinaryProtocol.h>
#include <thrift/transport/TBufferTransports.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "base/logging.h"
#include "duplication/apps.h"
#include "net/thrift/frame.h"
#include "wire/pegasus_meta_types.h"

namespace varve::net::thrift {
namespace {

namespace binary = apache::thrift::protocol;
using apache::thrift::transport::TMemoryBuffer;
using pegasus::Protocol;

// Thrift makes room for a string or list before it reads it.
constexpr std::int32_t kMaxStringBytes = 64 << 10;
constexpr std::int32_t kMaxContainerItems = 4096;
constexpr std::uint32_t kMaxStructDepth = 16;

constexpr std::int32_t kOnlyPartition = 0;

pegasus::error_code error_code_of(const Error& error) {
  switch (error.code) {
    case Code::kNoLeader:
      return {"ERR_FORWARD_TO_OTHERS"};
    case Code::kInvalid:
      return {"ERR_INVALID_PARAMETERS"};
    case Code::kNotFound:
      return {"ERR_OBJECT_NOT_FOUND"};
    case Code::kBusy:
      return {"ERR_BUSY"};
    case Code::kLimit:
      return {"ERR_CAPACITY_EXCEEDED"};
    case Code::kTimeout:
    case Code::kInDoubt:
      return {"ERR_TIMEOUT"};
    case Code::kCancelled:
    case Code::kUnavailable:
      return {"ERR_SERVICE_NOT_ACTIVE"};
    case Code::kNoSpace:
      return {"ERR_DISK_INSUFFICIENT"};
    case Code::kIo:
      return {"ERR_FILE_OPERATION_FAILED"};
    case Code::kDamaged:
      return {"ERR_CORRUPTION"};
    default:
      return {"ERR_UNKNOWN"};
  }
}

pegasus::error_code error_code_of(const v1::DuplicationVerdict& verdict) {
  return {v1::DuplicationVerdict::Err_Name(verdict.err())};
}

// Pegasus's addresses cannot hold IPv6.
pegasus::rpc_address rpc_address_of(const IpEndpoint& endpoint) {
  const std::optional<std::uint32_t> ip = endpoint.ipv4();
  if (!ip) return {};
  constexpr std::uint64_t kIpv4Tag = 1;
  return {static_cast<std::int64_t>(std::uint64_t{*ip} << 32 | std::uint64_t{endpoint.port} << 16 |
                                    kIpv4Tag)};
}

pegasus::duplication_entry entry_of(const v1::DuplicationEntry& ours) {
  pegasus::duplication_entry entry;
  entry.dupid = ours.dupid();
  entry.status = static_cast<pegasus::duplication_status::type>(ours.status());
  entry.remote = ours.remote();
  entry.create_ts = ours.create_ts();
  entry.__set_progress({{kOnlyPartition, ours.confirmed()}});
  entry.__set_fail_mode(static_cast<pegasus::duplication_fail_mode::type>(ours.fail_mode()));
  return entry;
}

// Each handler fills in a response. If it fails, the client gets only the error's code.

Status add_duplication(const Meta& meta, const pegasus::duplication_add_request& request,
                       pegasus::duplication_add_response& response) {
  if (!request.remote_app_name.empty() && request.remote_app_name != request.app_name) {
    return fail(Code::kInvalid, "a follower's database has the same name as its source's", {},
                "leave out the remote app's name");
  }
  if (request.remote_replica_count < 0) {
    return fail(Code::kInvalid, "the remote replica count is negative", {}, "leave it out");
  }
  v1::AddDuplicationRequest ours;
  ours.set_database(request.app_name);
  ours.set_remote(request.remote_cluster_name);
  ours.set_no_checkpoint(!request.is_duplicating_checkpoint);
  VARVE_ASSIGN(const auto added, meta.duplications.add(ours));
  const v1::DuplicationVerdict& verdict = added.verdict();
  response.err = error_code_of(verdict);
  response.appid = added.appid();
  response.dupid = added.dupid();
  if (!verdict.hint().empty()) {
    response.__set_hint(Error{.cause = verdict.hint(), .remedy = verdict.remedy()}.message());
  }
  return {};
}

Status modify_duplication(const Meta& meta, const pegasus::duplication_modify_request& request,
                          pegasus::duplication_modify_response& response) {
  v1::ModifyDuplicationRequest ours;
  ours.set_database(request.app_name);
  ours.set_dupid(request.dupid);
  if (request.__isset.status) ours.set_status(static_cast<v1::DuplicationStatus>(request.status));
  if (request.__isset.fail_mode) {
    ours.set_fail_mode(static_cast<v1::DuplicationFailMode>(request.fail_mode));
  }
  VARVE_ASSIGN(const auto modified, meta.duplications.modify(ours));
  response.err = error_code_of(modified.verdict());
  response.appid = modified.appid();
  return {};
}

Status query_duplication(const Meta& meta, const pegasus::duplication_query_request& request,
                         pegasus::duplication_query_response& response) {
  v1::QueryDuplicationRequest ours;
  ours.set_database(request.app_name);
  VARVE_ASSIGN(const auto app, meta.duplications.query(ours));
  response.err = error_code_of(app.verdict());
  response.appid = app.appid();
  for (const auto& entry : app.entries()) response.entry_list.push_back(entry_of(entry));
  return {};
}

Status sync_duplications(const Meta& meta, const pegasus::duplication_sync_request& request,
                         pegasus::duplication_sync_response& response) {
  VARVE_TRY(meta.engine.confirm());
  if (request.node.packed != rpc_address_of(meta.node).packed) {
    return fail(Code::kNotFound, "there is no such node");
  }
  v1::SyncDuplicationsRequest ours;
  for (const auto& [pid, entries] : request.confirm_list) {
    if (pid.partition != kOnlyPartition) continue;
    for (const pegasus::duplication_confirm_entry& entry : entries) {
      auto& confirmation = *ours.add_confirmations();
      confirmation.set_appid(pid.app);
      confirmation.set_dupid(entry.dupid);
      confirmation.set_confirmed(entry.confirmed_decree);
    }
  }
  VARVE_ASSIGN(const auto synced, meta.duplications.sync(ours));
  for (const auto& app : synced.apps()) {
    for (const auto& entry : app.entries()) {
      response.dup_map[app.appid()].emplace(entry.dupid(), entry_of(entry));
    }
  }
  return {};
}

Status list_nodes(const Meta& meta, const pegasus::configuration_list_nodes_request& request,
                  pegasus::configuration_list_nodes_response& response) {
  using pegasus::node_status;
  VARVE_TRY(meta.engine.confirm());
  if (request.status != node_status::NS_INVALID && request.status != node_status::NS_ALIVE) {
    return {};
  }
  pegasus::node_info& node = response.infos.emplace_back();
  node.status = node_status::NS_ALIVE;
  node.address = rpc_address_of(meta.node);
  return {};
}

Status list_apps(const Meta& meta, const pegasus::configuration_list_apps_request& request,
                 pegasus::configuration_list_apps_response& response) {
  using pegasus::app_status;
  VARVE_ASSIGN(const std::vector<duplication::App> apps, duplication::list_apps(meta.engine));
  if (request.status != app_status::AS_INVALID && request.status != app_status::AS_AVAILABLE) {
    return {};
  }
  for (const duplication::App& ours : apps) {
    pegasus::app_info& app = response.infos.emplace_back();
    app.status = app_status::AS_AVAILABLE;
    app.app_type = "varve";
    app.app_name = ours.name;
    app.app_id = ours.id;
    app.partition_count = 1;
    app.is_stateful = true;
    app.max_replica_count = 1;
    app.__set_duplicating(ours.duplicating);
  }
  return {};
}

Status query_config(const Meta& meta, const pegasus::query_cfg_request& request,
                    pegasus::query_cfg_response& response) {
  VARVE_ASSIGN(const auto ours, duplication::partition_of_app(meta.engine, request.app_name));
  response.app_id = ours.app;
  response.partition_count = 1;
  response.is_stateful = true;
  // As in Pegasus, indices that name no partition give all of them.
  pegasus::partition_configuration& partition = response.partitions.emplace_back();
  partition.pid = {response.app_id, kOnlyPartition};
  partition.ballot = static_cast<std::int64_t>(ours.ballot);
  partition.max_replica_count = 1;
  partition.primary = rpc_address_of(meta.node);
  partition.last_committed_decree = static_cast<std::int64_t>(ours.last_committed);
  return {};
}

Status cluster_info(const Meta& meta, const pegasus::configuration_cluster_info_request&,
                    pegasus::configuration_cluster_info_response& response) {
  VARVE_TRY(meta.engine.confirm());
  response.keys = {"meta_servers", "primary_meta_server", "cluster_name"};
  response.values = {meta.node.text(), meta.node.text(), meta.duplications.cluster_name()};
  return {};
}

// The arguments are a struct whose one field is the request. Clients differ on that field's id.
template <typename Request>
Request read_arguments(Protocol& in) {
  std::string name;
  binary::TType type = binary::T_STOP;
  std::int16_t id = 0;
  in.readFieldBegin(name, type, id);
  if (type != binary::T_STRUCT) throw binary::TProtocolException("a call lacks its request");
  Request request;
  request.read(&in);
  return request;
}

template <typename Request, typename Response>
void run_handler(Status (*handler)(const Meta&, const Request&, Response&), const Meta& meta,
                 Protocol& in, Protocol& out) {
  Response response;
  if (const Status handled = handler(meta, read_arguments<Request>(in), response); !handled) {
    const Error& error = handled.error();
    response = Response();
    response.err = error_code_of(error);
    if constexpr (requires { response.hint; }) {
      response.__set_hint(error.message());
    } else if (error.code != Code::kNoLeader && error.code != Code::kNotFound) {
      report(Severity::kWarning, "a Pegasus call failed: " + error.message());
    }
  }
  out.writeFieldBegin("success", binary::T_STRUCT, 0);
  response.write(&out);
  out.writeFieldStop();
}

struct MetaRpc {
  std::string_view name;
  void (*run)(const Meta& meta, Protocol& in, Protocol& out);
};

template <auto kHandler>
constexpr MetaRpc meta_rpc(std::string_view name) {
  return {name, [](const Meta& meta, Protocol& in, Protocol& out) {
            run_handler(kHandler, meta, in, out);
          }};
}

constexpr std::array kMetaRpcs{meta_rpc<add_duplication>("RPC_CM_ADD_DUPLICATION"),
                               meta_rpc<modify_duplication>("RPC_CM_MODIFY_DUPLICATION"),
                               meta_rpc<query_duplication>("RPC_CM_QUERY_DUPLICATION"),
                               meta_rpc<sync_duplications>("RPC_CM_DUPLICATION_SYNC"),
                               meta_rpc<list_nodes>("RPC_CM_LIST_NODES"),
                               meta_rpc<list_apps>("RPC_CM_LIST_APPS"),
                               meta_rpc<query_config>("RPC_CM_QUERY_PARTITION_CONFIG_BY_INDEX"),
                               meta_rpc<cluster_info>("RPC_CM_CLUSTER_INFO")};

std::string dispatch_meta_call(const Meta& meta, std::string_view message) {
  // An observing buffer never writes to its bytes.
  auto* const bytes = reinterpret_cast<std::uint8_t*>(const_cast<char*>(message.data()));
  binary::TBinaryProtocol in(std::make_shared<TMemoryBuffer>(bytes, message.size()));
  in.setStringSizeLimit(kMaxStringBytes);
  in.setContainerSizeLimit(kMaxContainerItems);
  in.setRecurisionLimit(kMaxStructDepth);
  in.setStrict(true, true);
  std::string name;
  binary::TMessageType type = binary::T_CALL;
  std::int32_t sequence = 0;
  in.readMessageBegin(name, type, sequence);
  if (type != binary::T_CALL) throw binary::TProtocolException("a message is not a call");

  const auto reply = std::make_shared<TMemoryBuffer>();
  binary::TBinaryProtocol out(reply);
  out.writeMessageBegin(name + "_ACK", binary::T_REPLY, sequence);
  const auto* const rpc = std::ranges::find(kMetaRpcs, name, &MetaRpc::name);
  if (rpc == kMetaRpcs.end()) {
    return reply_frame("ERR_HANDLER_NOT_FOUND", reply->getBufferAsString());
  }
  rpc->run(meta, in, out);
  // The Go client takes any other envelope for a timeout, so outcomes go in the response.
  return reply_frame("ERR_OK", reply->getBufferAsString());
}

}  // namespace

Result<std::string> answer_meta_call(const Meta& meta, std::string_view message) {
  try {
    return dispatch_meta_call(meta, message);
  } catch (const apache::thrift::TException& failure) {
    return fail(Code::kInvalid, failure.what());
  }
}

}  // namespace varve::net::thrift
