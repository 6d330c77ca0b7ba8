#include "journal/node/calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "wire/qjournal.pb.h"

namespace varve::journal::node {
namespace {

namespace hdfs = hadoop::hdfs;

constexpr std::size_t kMostPeers = 32;

Outcome<LogIndex> txid_from(std::uint64_t number) {
  if (number != 0 && LogIndex{number} <= kHighestIndex) return LogIndex{number};
  return refuse(kIllegalArgument,
                fmt::format("{} is not a txid", static_cast<std::int64_t>(number)));
}

// For a lower bound, where zero and Hadoop's negative numbers mean the beginning.
LogIndex bound_from(std::uint64_t number) {
  return static_cast<std::int64_t>(number) < 0 ? LogIndex{}
                                               : std::min(LogIndex{number}, kHighestIndex);
}

Outcome<std::uint64_t> epoch_from(std::uint64_t number) {
  if (std::in_range<std::int64_t>(number)) return number;
  return refuse(kIllegalArgument,
                fmt::format("{} is not an epoch", static_cast<std::int64_t>(number)));
}

auto unsupported_layout(std::int32_t layout) {
  return refuse(kIllegalArgument, fmt::format("Layout version {} is not supported", layout));
}

Outcome<Caller> caller_from(const hdfs::RequestInfoProto& info) {
  Caller caller{.serial = static_cast<std::int64_t>(info.ipcserialnumber())};
  VARVE_ASSIGN(caller.epoch, epoch_from(info.epoch()));
  if (const auto committed = static_cast<std::int64_t>(info.committedtxid());
      info.has_committedtxid() && committed != kNoTxid) {
    if (committed != 0) VARVE_TRY(txid_from(info.committedtxid()));
    caller.committed = committed;
  }
  return caller;
}

Identity identity_from(const hdfs::NamespaceInfoProto& info) {
  return {.namespace_id = info.storageinfo().namespceid(),
          .cluster_id = info.storageinfo().clusterid()};
}

bool is_segment_url(std::string_view url) {
  if (!url.starts_with("http://") && !url.starts_with("https://")) return false;
  const std::size_t path = url.find_first_of("/?#@", url.find("//") + 2);
  return path != std::string_view::npos && url.substr(path).starts_with("/getJournal?") &&
         std::ranges::all_of(url, [](char c) { return c > ' ' && c <= '~'; });
}

// One overload for each request, giving the encoded response.
struct Handler {
  using Reply = Outcome<std::string>;

  Replica& replica;
  const NodeOptions& options;
  Caller caller;

  static Reply empty(const Outcome<>& outcome) {
    VARVE_TRY(outcome);
    return std::string();
  }

  Reply with_address(auto& response) const {
    const bool bare_ipv6 = options.http_host.contains(':') && !options.http_host.starts_with('[');
    response.set_httpport(options.http_port);
    response.set_fromurl(fmt::format("http://{}:{}",
                                     bare_ipv6 ? "[" + options.http_host + "]" : options.http_host,
                                     options.http_port));
    return response.SerializeAsString();
  }

  Reply operator()(const hdfs::IsFormattedRequestProto& /*request*/) const {
    VARVE_TRY(replica.version());
    hdfs::IsFormattedResponseProto response;
    response.set_isformatted(true);
    return response.SerializeAsString();
  }

  Reply operator()(const hdfs::FormatRequestProto& request) const {
    const auto created = static_cast<std::int64_t>(request.nsinfo().storageinfo().ctime());
    return empty(replica.format(
        {.identity = identity_from(request.nsinfo()), .created = created, .layout = kOwnLayout},
        request.force()));
  }

  Reply operator()(const hdfs::GetJournalStateRequestProto& /*request*/) const {
    VARVE_ASSIGN(const std::uint64_t epoch, replica.promised_epoch());
    hdfs::GetJournalStateResponseProto response;
    response.set_lastpromisedepoch(epoch);
    return with_address(response);
  }

  Reply operator()(const hdfs::NewEpochRequestProto& request) const {
    VARVE_ASSIGN(const std::uint64_t epoch, epoch_from(request.epoch()));
    VARVE_ASSIGN(const auto newest, replica.new_epoch(identity_from(request.nsinfo()), epoch));
    hdfs::NewEpochResponseProto response;
    if (newest) response.set_lastsegmenttxid(std::to_underlying(*newest));
    return response.SerializeAsString();
  }

  Reply operator()(const hdfs::PrepareRecoveryRequestProto& request) const {
    VARVE_ASSIGN(const LogIndex first, txid_from(request.segmenttxid()));
    VARVE_ASSIGN(const Prepared prepared, replica.prepare_recovery(caller, first));
    hdfs::PrepareRecoveryResponseProto response;
    if (const std::optional<Segment>& segment = prepared.segment) {
      response.mutable_segmentstate()->set_starttxid(std::to_underlying(segment->first));
      response.mutable_segmentstate()->set_endtxid(std::to_underlying(segment->last));
      response.mutable_segmentstate()->set_isinprogress(!segment->finalized);
      if (segment->accepted_epoch) response.set_acceptedinepoch(*segment->accepted_epoch);
    }
    response.set_lastwriterepoch(prepared.writer_epoch);
    if (prepared.committed != kNoTxid) response.set_lastcommittedtxid(prepared.committed);
    return response.SerializeAsString();
  }

  Reply operator()(const hdfs::AcceptRecoveryRequestProto& request) const {
    VARVE_ASSIGN(const LogIndex first, txid_from(request.statetoaccept().starttxid()));
    VARVE_ASSIGN(const LogIndex last, txid_from(request.statetoaccept().endtxid()));
    if (!is_segment_url(request.fromurl())) {
      return refuse(kIllegalArgument, "fromURL is not a journal node's /getJournal");
    }
    return empty(replica.accept_recovery(caller, first, last, request.fromurl()));
  }

  Reply operator()(const hdfs::StartLogSegmentRequestProto& request) const {
    VARVE_ASSIGN(const LogIndex first, txid_from(request.txid()));
    const std::int32_t layout = request.has_layoutversion() ? request.layoutversion() : kOwnLayout;
    if (!is_framed_layout(layout)) return unsupported_layout(layout);
    std::vector<std::string> peers;
    for (const std::string& peer : request.peers()) {
      const Result<std::string> address = node_address(peer);
      if (address && peers.size() < kMostPeers) peers.push_back(*address);
    }
    return empty(replica.start_segment(caller, first, layout, std::move(peers)));
  }

  Reply operator()(hdfs::JournalRequestProto& request) const {
    // A NameNode's empty batch has no txid. Any other must match the open segment's.
    return empty(replica.journal(caller, LogIndex{request.segmenttxnid()},
                                 LogIndex{request.firsttxnid()}, request.numtxns(),
                                 std::move(*request.mutable_records())));
  }

  Reply operator()(const hdfs::HeartbeatRequestProto& /*request*/) const {
    return empty(replica.heartbeat(caller));
  }

  Reply operator()(const hdfs::FinalizeLogSegmentRequestProto& request) const {
    return empty(replica.finalize_segment(caller, LogIndex{request.starttxid()},
                                          LogIndex{request.endtxid()}));
  }

  Reply operator()(const hdfs::PurgeLogsRequestProto& request) const {
    return empty(replica.purge(caller, bound_from(request.mintxidtokeep())));
  }

  Reply operator()(const hdfs::GetEditLogManifestRequestProto& request) const {
    VARVE_ASSIGN(const Manifest manifest,
                 replica.manifest(bound_from(request.sincetxid()), request.inprogressok()));
    hdfs::GetEditLogManifestResponseProto response;
    response.mutable_manifest()->set_committedtxnid(manifest.committed);
    for (const Segment& segment : manifest.segments) {
      hdfs::RemoteEditLogProto& log = *response.mutable_manifest()->add_logs();
      log.set_starttxid(std::to_underlying(segment.first));
      log.set_endtxid(std::to_underlying(segment.last));
      log.set_isinprogress(!segment.finalized);
    }
    return with_address(response);
  }

  Reply operator()(const hdfs::GetJournaledEditsRequestProto& request) const {
    VARVE_ASSIGN(Edits edits, replica.edits(bound_from(request.sincetxid()), request.maxtxns()));
    hdfs::GetJournaledEditsResponseProto response;
    response.set_txncount(edits.count);
    if (edits.count > 0) response.set_editlog(std::move(edits.bytes));
    return response.SerializeAsString();
  }

  Reply operator()(const hdfs::GetStorageInfoRequestProto& /*request*/) const {
    VARVE_ASSIGN(const Version version, replica.version());
    hdfs::StorageInfoProto response;
    response.set_layoutversion(version.layout);
    response.set_namespceid(version.identity.namespace_id);
    response.set_clusterid(version.identity.cluster_id);
    response.set_ctime(version.created);
    return response.SerializeAsString();
  }

  Reply operator()(const hdfs::GetJournalCTimeRequestProto& /*request*/) const {
    VARVE_ASSIGN(const Version version, replica.version());
    hdfs::GetJournalCTimeResponseProto response;
    response.set_resultctime(version.created);
    return response.SerializeAsString();
  }

  Reply operator()(const hdfs::DoPreUpgradeRequestProto& /*request*/) const {
    return empty(replica.begin_upgrade());
  }

  Reply operator()(const hdfs::DoUpgradeRequestProto& request) const {
    const auto layout = static_cast<std::int32_t>(request.sinfo().layoutversion());
    // The folder would not open again.
    if (layout < kNewestLayout) return unsupported_layout(layout);
    return empty(
        replica.complete_upgrade(layout, static_cast<std::int64_t>(request.sinfo().ctime())));
  }

  Reply operator()(const hdfs::DoFinalizeRequestProto& /*request*/) const {
    return empty(replica.finalize_upgrade());
  }

  Reply operator()(const hdfs::CanRollBackRequestProto& request) const {
    VARVE_ASSIGN(const bool can, replica.can_roll_back(request.targetlayoutversion()));
    hdfs::CanRollBackResponseProto response;
    response.set_canrollback(can);
    return response.SerializeAsString();
  }

  Reply operator()(const hdfs::DoRollbackRequestProto& /*request*/) const {
    return empty(replica.roll_back());
  }

  Reply operator()(const hdfs::DiscardSegmentsRequestProto& request) const {
    VARVE_ASSIGN(const LogIndex from, txid_from(request.starttxid()));
    return empty(replica.discard_segments(from));
  }
};

template <typename Request>
Outcome<std::string> handle(std::string_view bytes, const NodeOptions& options,
                            const FindReplica& find) {
  Request request;
  if (!std::in_range<int>(bytes.size()) ||
      !request.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !request.IsInitialized()) {
    return refuse(kIllegalArgument, "The request is malformed or lacks a required field");
  }
  constexpr bool kFormats = std::is_same_v<Request, hdfs::FormatRequestProto>;
  if constexpr (kFormats) {
    const Identity identity = identity_from(request.nsinfo());
    if (identity.namespace_id == 0 || !is_cluster_id(identity.cluster_id)) {
      return refuse(kIllegalArgument,
                    "can't format with uninitialized namespace info, or with a cluster id that is "
                    "not short, printable ASCII");
    }
  }
  Caller caller;
  const std::string* name = nullptr;
  if constexpr (requires { request.reqinfo(); }) {
    VARVE_ASSIGN(caller, caller_from(request.reqinfo()));
    name = &request.reqinfo().journalid().identifier();
  } else {
    name = &request.jid().identifier();
  }
  VARVE_ASSIGN(Replica* const replica, find(*name, kFormats));
  Outcome<std::string> reply = Handler{*replica, options, caller}(request);
  if (!reply && reply.error().error.place.empty()) {
    reply.error().error.cause += " ; journal id: " + *name;
  }
  return reply;
}

using Handle = Outcome<std::string> (*)(std::string_view, const NodeOptions&, const FindReplica&);

Handle handler_of(Method method) {
  switch (method) {
    case Method::kIsFormatted:
      return handle<hdfs::IsFormattedRequestProto>;
    case Method::kFormat:
      return handle<hdfs::FormatRequestProto>;
    case Method::kGetJournalState:
      return handle<hdfs::GetJournalStateRequestProto>;
    case Method::kNewEpoch:
      return handle<hdfs::NewEpochRequestProto>;
    case Method::kPrepareRecovery:
      return handle<hdfs::PrepareRecoveryRequestProto>;
    case Method::kAcceptRecovery:
      return handle<hdfs::AcceptRecoveryRequestProto>;
    case Method::kStartLogSegment:
      return handle<hdfs::StartLogSegmentRequestProto>;
    case Method::kJournal:
      return handle<hdfs::JournalRequestProto>;
    case Method::kHeartbeat:
      return handle<hdfs::HeartbeatRequestProto>;
    case Method::kFinalizeLogSegment:
      return handle<hdfs::FinalizeLogSegmentRequestProto>;
    case Method::kPurgeLogs:
      return handle<hdfs::PurgeLogsRequestProto>;
    case Method::kGetEditLogManifest:
    case Method::kGetEditLogManifestFromJournal:
      return handle<hdfs::GetEditLogManifestRequestProto>;
    case Method::kGetJournaledEdits:
      return handle<hdfs::GetJournaledEditsRequestProto>;
    case Method::kGetJournalCTime:
      return handle<hdfs::GetJournalCTimeRequestProto>;
    case Method::kDoPreUpgrade:
      return handle<hdfs::DoPreUpgradeRequestProto>;
    case Method::kDoUpgrade:
      return handle<hdfs::DoUpgradeRequestProto>;
    case Method::kDoFinalize:
      return handle<hdfs::DoFinalizeRequestProto>;
    case Method::kCanRollBack:
      return handle<hdfs::CanRollBackRequestProto>;
    case Method::kDoRollback:
      return handle<hdfs::DoRollbackRequestProto>;
    case Method::kDiscardSegments:
      return handle<hdfs::DiscardSegmentsRequestProto>;
    case Method::kGetStorageInfo:
      return handle<hdfs::GetStorageInfoRequestProto>;
  }
  std::unreachable();
}

}  // namespace

Answer answer_call(Method method, std::string_view request, const NodeOptions& options,
                   const FindReplica& find) {
  Outcome<std::string> reply = handler_of(method)(request, options, find);
  if (reply) return *std::move(reply);
  const Objection& objection = reply.error();
  if (method == Method::kIsFormatted && objection.exception == kNotFormatted) {
    hdfs::IsFormattedResponseProto response;
    response.set_isformatted(false);
    return response.SerializeAsString();
  }
  return std::unexpected(
      Refusal{.exception = std::string(objection.exception), .message = objection.error.message()});
}

}  // namespace varve::journal::node
