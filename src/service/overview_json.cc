#include <concepts>

#include "edn/instant.h"
#include "edn/json.h"
#include "edn/syntax.h"
#include "service/overview.h"

namespace varve::service {
namespace {

// A JSON value, from whatever an overview holds.
struct OverviewValue {
  OverviewValue() = default;
  OverviewValue(edn::Form made) : form(std::move(made)) {}
  OverviewValue(bool yes) : form(edn::Form::boolean(yes)) {}
  OverviewValue(std::integral auto number)
      : form(edn::Form::integer(static_cast<std::int64_t>(number))) {}
  // An empty text is null.
  OverviewValue(const std::string& text) {
    if (!text.empty()) form = edn::Form::string(text.substr(0, edn::valid_utf8_prefix(text)));
  }
  template <typename V>
  OverviewValue(const std::optional<V>& value)
      : form(value ? OverviewValue(*value).form : edn::Form()) {}

  edn::Form form;
};

edn::Form overview_object(std::initializer_list<std::pair<const char*, OverviewValue>> entries) {
  std::vector<edn::Form> items;
  for (const auto& [key, value] : entries) {
    items.push_back(edn::Form::string(key));
    items.push_back(value.form);
  }
  return edn::Form::map(std::move(items));
}

template <typename Item, typename Render>
edn::Form overview_array(const std::vector<Item>& all, const Render& render) {
  std::vector<edn::Form> items;
  for (const Item& item : all) items.push_back(render(item));
  return edn::Form::vector(std::move(items));
}

edn::Form sink_flow_form(const SinkFlow& flow) {
  return overview_object({{"name", flow.name},
                          {"state", flow.state},
                          {"t", flow.progress.t},
                          {"lag", flow.progress.lag},
                          {"error", flow.progress.error}});
}

edn::Form duplication_flow_form(const DuplicationFlow& flow) {
  return overview_object({{"remote", flow.remote},
                          {"dupid", flow.dupid},
                          {"status", flow.status},
                          {"confirmed", flow.progress.t},
                          {"lag", flow.progress.lag},
                          {"error", flow.progress.error}});
}

edn::Form database_flow_form(const DatabaseFlow& flow) {
  edn::Form devices;
  if (flow.devices) {
    devices =
        overview_object({{"tables", flow.devices->tables}, {"connected", flow.devices->connected}});
  }
  return overview_object(
      {{"name", flow.name},
       {"basis_t", flow.basis},
       {"index_basis_t", flow.index_basis},
       {"standing", flow.standing},
       {"source", flow.source},
       {"error", flow.error},
       {"sinks", overview_array(flow.sinks, sink_flow_form)},
       {"duplications", overview_array(flow.duplications, duplication_flow_form)},
       {"devices", devices}});
}

edn::Form cluster_flow_form(const ClusterFlow& flow) {
  const auto server_form = [](const ServerReport& server) {
    return overview_object({{"address", server.address},
                            {"role", role_name(server.role)},
                            {"applied", raw(server.applied)},
                            {"lag", server.lag},
                            {"silent", server.silent},
                            {"trouble", server.trouble}});
  };
  const auto node_form = [&](const journal::NodeReport& node) {
    return overview_object({{"address", node.address},
                            {"state", ClusterFlow::state_of(node)},
                            {"epoch", node.promised_epoch},
                            {"last", raw(node.last)},
                            {"lag", flow.lag_of(node)},
                            {"trouble", node.trouble}});
  };
  return overview_object({{"journal", flow.status.journal},
                          {"age_ms", flow.age},
                          {"servers", overview_array(flow.status.servers, server_form)},
                          {"journal_nodes", overview_array(flow.status.nodes, node_form)}});
}

}  // namespace

std::string overview_json(const Overview& overview) {
  const ServerStatus& server = overview.server;
  const engine::Statistics& statistics = overview.statistics;
  const edn::Form counters = overview_object({{"transactions", statistics.transactions},
                                              {"refusals", statistics.refusals},
                                              {"queries", overview.queries},
                                              {"journal_syncs", statistics.journal_syncs},
                                              {"indexing_runs", statistics.indexing_runs},
                                              {"checkpoints", statistics.checkpoints}});
  return edn::to_json(overview_object(
      {{"time", edn::format_instant(overview.time)},
       {"version", server.version},
       {"started", edn::format_instant(overview.started)},
       {"role", server.role},
       {"ready", overview.ready},
       {"epoch", server.epoch},
       {"address", overview.address},
       {"leader", server.leader},
       {"trouble", server.trouble},
       {"counters", counters},
       {"queued_writes", statistics.queued_writes},
       {"cached_bytes", statistics.cached_bytes},
       {"cache_limit_bytes", overview.cache_limit},
       {"cluster", overview.cluster ? cluster_flow_form(*overview.cluster) : edn::Form()},
       {"databases", overview_array(overview.databases, database_flow_form)}}));
}

}  // namespace varve::service
