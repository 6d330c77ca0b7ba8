#include "service/overview.h"

#include <algorithm>
#include <array>
#include <map>

#include "duplication/records.h"
#include "engine/mirror.h"
#include "index/run.h"
#include "service/cluster_admin.h"
#include "service/duplications.h"
#include "service/probe.h"
#include "service/queries.h"
#include "service/readiness.h"
#include "service/sinks.h"
#include "service/token_listings.h"
#include "sink/records.h"
#include "sync/hub.h"
#include "sync/stored_layout.h"
#include "wire/varve_sinks.pb.h"

namespace varve::service {
namespace {

constexpr std::chrono::milliseconds kProbePatience{250};

// What may have to wait for the journal, the store or a connector.
struct FollowerReports {
  v1::ListSinksResponse sinks;
  v1::QueryDuplicationResponse duplications;
  std::optional<DeviceFlow> devices;
};
using ReportsByDatabase = std::map<DatabaseId, FollowerReports>;

std::optional<DeviceFlow> device_flow(const Db& db) {
  sync::stored::Layout layout;
  const Result<std::optional<T>> written = sync::read_hidden(db, sync::kLayoutSlot, layout);
  if (!written || !*written) return std::nullopt;
  return DeviceFlow{static_cast<std::size_t>(
      std::ranges::count_if(layout.tables(), &sync::stored::Layout::Table::enabled))};
}

engine::Definitions sink_definitions(const engine::Engine& engine, const std::string& database) {
  return engine.definitions(database, sink::kDefinitionKind).value_or(engine::Definitions());
}

std::vector<duplication::Duplication> duplication_definitions(engine::Engine& engine,
                                                              const std::string& database) {
  return duplication::duplications_of(engine, database)
      .value_or(std::vector<duplication::Duplication>());
}

// A report that fails is left out, and shows as unknown.
ReportsByDatabase ask_followers(const Monitor::Watched& watched) {
  engine::Engine& engine = watched.host.engine;
  ReportsByDatabase all;
  for (const std::string& name : engine.list_databases()) {
    const Result<engine::SnapshotPtr> snapshot = engine.snapshot(name);
    if (!snapshot) continue;
    FollowerReports& reports = all[(*snapshot)->id];
    reports.devices = device_flow((*snapshot)->db);
    if (reports.devices && watched.hub != nullptr) {
      reports.devices->connected = watched.hub->connected(name).size();
    }
    if (engine.term() == 0) continue;
    if (watched.sinks != nullptr && !sink_definitions(engine, name).empty()) {
      reports.sinks = watched.sinks->list(name).value_or(v1::ListSinksResponse());
    }
    if (watched.duplications != nullptr && !duplication_definitions(engine, name).empty()) {
      v1::QueryDuplicationRequest request;
      request.set_database(name);
      reports.duplications =
          watched.duplications->query(request).value_or(v1::QueryDuplicationResponse());
    }
  }
  return all;
}

// Lags count from the present basis, so they go on growing while the reports are stuck.
void add_follower_progress(DatabaseFlow& flow, const FollowerReports& reports) {
  const auto behind = [&](T held) { return flow.basis - std::min(flow.basis, held); };
  for (const v1::SinkStatus& status : reports.sinks.sinks()) {
    const auto found = std::ranges::find(flow.sinks, status.name(), &SinkFlow::name);
    if (found == flow.sinks.end()) continue;
    found->state = status.state() == "offline" ? "stopped" : status.state();
    found->progress = {status.t(), behind(status.t()), status.error()};
  }
  for (const v1::DuplicationEntry& entry : reports.duplications.entries()) {
    const auto found = std::ranges::find(flow.duplications, entry.dupid(), &DuplicationFlow::dupid);
    if (found == flow.duplications.end()) continue;
    found->progress = {std::nullopt, entry.lag() + behind(entry.basis()), entry.error()};
    if (entry.confirmed() >= 0) found->progress.t = entry.confirmed();
  }
}

// Nothing if it has just been deleted.
std::optional<DatabaseFlow> database_flow(engine::Engine& engine, const std::string& name,
                                          const ReportsByDatabase* all) {
  const Result<engine::Mirror::Listing> listing = engine::Mirror(engine).find(name);
  if (!listing) return std::nullopt;
  const engine::Standing& standing = listing->standing;
  DatabaseFlow flow{name, std::string(engine::role_name(standing.role))};
  if (standing.role == engine::Standing::Role::kFollowing) flow.source = standing.peer;
  for (const auto& [sink_name, text] : sink_definitions(engine, name)) {
    flow.sinks.push_back({sink_name});
  }
  for (const auto& [key, id, definition] : duplication_definitions(engine, name)) {
    flow.duplications.push_back(
        {key.remote, definition.dupid, v1::DuplicationStatus_Name(definition.status)});
  }

  const Result<engine::SnapshotPtr> snapshot = engine.snapshot(name);
  if (!snapshot) {
    if (snapshot.error().code == Code::kNotFound) return std::nullopt;
    flow.error = snapshot.error().message();
    return flow;
  }
  const Db& db = (*snapshot)->db;
  flow.basis = db.basis();
  flow.index_basis = (*snapshot)->index_basis;
  if (const index::Run* memtable = db.indexes().memtable()) {
    flow.unindexed_bytes = memtable->memory();
  }
  for (const index::RunPtr& run : db.indexes().runs()) {
    if (run->is_stored()) {
      ++flow.stored_runs;
    } else {
      flow.unindexed_bytes += run->memory();
    }
  }
  if (all == nullptr || !all->contains(listing->id)) return flow;
  const FollowerReports& reports = all->at(listing->id);
  flow.devices = reports.devices;
  if (engine.term() != 0) add_follower_progress(flow, reports);
  return flow;
}

void withhold_trouble(Overview& overview, const Caller& caller) {
  const auto withhold = [&](std::string& trouble) { trouble = visible_trouble(trouble, caller); };
  withhold(overview.server.trouble);
  withhold(overview.statistics.trouble);
  if (!overview.cluster) return;
  for (ServerReport& server : overview.cluster->status.servers) withhold(server.trouble);
}

}  // namespace

std::string ClusterFlow::state_of(const journal::NodeReport& node) {
  constexpr std::array kStates{"up", "unformatted", "failing", "unreachable"};
  return kStates.at(raw(node.state));
}

std::optional<std::uint64_t> ClusterFlow::lag_of(const journal::NodeReport& node) const {
  if (node.state != journal::NodeReport::State::kUp) return std::nullopt;
  return raw(std::ranges::max(status.nodes, {}, &journal::NodeReport::last).last) - raw(node.last);
}

struct Monitor::Parts {
  explicit Parts(Watched what) : watched(std::move(what)) {
    ClusterAdmin* const admin = watched.host.admin;
    if (admin == nullptr) return;
    members.emplace([admin] { return admin->status().value_or(ClusterStatus()); }, kProbePatience);
  }

  ClusterFlow cluster_flow() {
    const auto reading = members->read();
    if (!reading.answer) return {{.journal = watched.host.router->member().journal().text()}};
    const auto age = std::chrono::steady_clock::now() - reading.arrived;
    return {*reading.answer, std::chrono::floor<std::chrono::milliseconds>(age).count()};
  }

  const Watched watched;
  const Millis started = watched.host.engine.options().clock->now();
  Probe<ReportsByDatabase> followers{[this] { return ask_followers(watched); }, kProbePatience};
  std::optional<Probe<ClusterStatus>> members;
};

Monitor::Monitor(Watched watched) : parts_(std::make_unique<Parts>(std::move(watched))) {}

Monitor::~Monitor() = default;

Overview Monitor::overview(const Gate& gate, const Caller& caller) {
  const Watched& watched = parts_->watched;
  engine::Engine& engine = watched.host.engine;
  Overview overview{.started = parts_->started, .address = watched.address};
  parts_->followers.refresh();
  if (parts_->members) {
    parts_->members->refresh();
    overview.cluster = parts_->cluster_flow();
  }
  const auto reports = parts_->followers.read().answer;

  overview.time = engine.options().clock->now();
  overview.ready = readiness(watched.host, watched.draining.cancelled()).is_ready();
  overview.server = server_status(watched.host);
  if (!overview.cluster) overview.server.leader = watched.address;
  overview.statistics = engine.statistics();
  overview.queries = queries_run();
  overview.cache_limit = engine.options().cache_bytes;
  overview.memtable_limit = engine.options().memtable_bytes;
  for (const std::string& name : engine.list_databases()) {
    if (!gate.check(caller, Operation::kRead, name)) continue;
    if (auto flow = database_flow(engine, name, reports.get())) {
      overview.databases.push_back(*std::move(flow));
    }
  }
  withhold_trouble(overview, caller);
  return overview;
}

}  // namespace varve::service
