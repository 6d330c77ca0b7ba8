#include "base/metrics.h"
#include "service/overview.h"

namespace varve::service {
namespace {

void scrape_server(metrics::Scrape& scrape, const Overview& overview) {
  const ServerStatus& server = overview.server;
  scrape.gauge("varve_info", "Always 1", 1, {{"version", server.version}});
  for (const char* const role : {"leader", "standby", "peer"}) {
    scrape.gauge("varve_role", "1 for this server's role", server.role == role, {{"role", role}});
  }
  scrape.gauge("varve_epoch", "The newest epoch that it knows of", server.epoch);
  scrape.gauge("varve_ready", "What /readyz says", overview.ready);
  scrape.gauge("varve_has_leader", "Whether it knows of a leader", !server.leader.empty());
  scrape.gauge("varve_trouble", "Whether writes, following or background work are failing",
               !server.trouble.empty());
}

void scrape_engine(metrics::Scrape& scrape, const Overview& overview) {
  const engine::Statistics& counts = overview.statistics;
  scrape.counter("varve_transactions_total", "Transactions, refused ones too", counts.transactions);
  scrape.counter("varve_refusals_total", "Refused transactions", counts.refusals);
  scrape.gauge("varve_queued_writes", "Writes waiting for their turn", counts.queued_writes);
  scrape.counter("varve_indexing_runs_total", "Memtables stored", counts.indexing_runs);
  scrape.counter("varve_checkpoints_total", "Checkpoints made", counts.checkpoints);
  scrape.counter("varve_gc_runs_total", "Garbage collections", counts.gc_runs);
  scrape.counter("varve_gc_removed_files_total", "Files that they removed", counts.swept_blobs);
  scrape.gauge("varve_cache_bytes", "Blocks cached in memory", counts.cached_bytes);
  scrape.gauge("varve_cache_limit_bytes", "The setting --cache", overview.cache_limit);
  scrape.gauge("varve_memtable_limit_bytes", "The setting --memtable", overview.memtable_limit);
}

void scrape_cluster(metrics::Scrape& scrape, const ClusterFlow& flow) {
  if (!flow.age) return;
  scrape.gauge("varve_cluster_report_age_seconds",
               "How old the figures on journal nodes and other servers are", *flow.age / 1e3);
  for (const journal::NodeReport& node : flow.status.nodes) {
    const std::optional<std::uint64_t> lag = flow.lag_of(node);
    scrape.gauge("varve_journal_node_up", "Whether the node answers, with its journal",
                 lag.has_value(), {{"node", node.address}});
    if (!lag) continue;
    scrape.gauge("varve_journal_node_lag_records", "How far it is behind the furthest node", *lag,
                 {{"node", node.address}});
  }
  for (const ServerReport& server : flow.status.servers) {
    scrape.gauge("varve_server_up", "Whether the server reports to the leader", !server.silent,
                 {{"server", server.address}});
    scrape.gauge("varve_server_lag_records", "How far it was behind the leader at its last report",
                 server.lag, {{"server", server.address}});
  }
}

void scrape_followers(metrics::Scrape& scrape, const DatabaseFlow& flow) {
  for (const auto& [name, state, progress] : flow.sinks) {
    if (!progress.lag) continue;
    const metrics::Scrape::Labels labels = {{"database", flow.name}, {"sink", name}};
    scrape.gauge("varve_sink_lag_transactions", "What the destination lacks", *progress.lag,
                 labels);
    scrape.gauge("varve_sink_failing", "Whether it is retrying or has stopped",
                 state == "retrying" || state == "stopped", labels);
    scrape.gauge("varve_sink_paused", "Whether it is paused", state == "paused", labels);
  }
  for (const auto& [remote, dupid, status, progress] : flow.duplications) {
    if (!progress.lag) continue;
    const metrics::Scrape::Labels labels = {{"database", flow.name}, {"remote", remote}};
    scrape.gauge("varve_duplication_lag_transactions", "What the follower is not known to hold",
                 *progress.lag, labels);
    scrape.gauge("varve_duplication_failing", "Whether an error holds it up",
                 !progress.error.empty(), labels);
    scrape.gauge("varve_duplication_paused", "Whether it is paused", status == "DS_PAUSE", labels);
  }
  if (!flow.devices) return;
  scrape.gauge("varve_devices_connected", "Devices connected to this server",
               flow.devices->connected, {{"database", flow.name}});
}

void scrape_database(metrics::Scrape& scrape, const DatabaseFlow& flow) {
  const metrics::Scrape::Labels labels = {{"database", flow.name}};
  scrape.gauge("varve_database_up", "Whether it could be opened", flow.error.empty(), labels);
  if (!flow.error.empty()) return;
  scrape.gauge("varve_database_basis_t", "Its newest transaction", flow.basis, labels);
  scrape.gauge("varve_database_index_basis_t", "The newest that stored runs cover",
               flow.index_basis, labels);
  scrape.gauge("varve_database_memtable_bytes", "Datoms that are not yet in stored runs",
               flow.unindexed_bytes, labels);
  scrape.gauge("varve_database_runs", "Stored runs", flow.stored_runs, labels);
  scrape_followers(scrape, flow);
}

}  // namespace

std::string overview_metrics(const Overview& overview, const std::string& folder) {
  metrics::Scrape scrape;
  scrape.disk_of(folder);
  scrape_server(scrape, overview);
  scrape_engine(scrape, overview);
  if (overview.cluster) scrape_cluster(scrape, *overview.cluster);
  for (const DatabaseFlow& flow : overview.databases) scrape_database(scrape, flow);
  return scrape.text();
}

}  // namespace varve::service
