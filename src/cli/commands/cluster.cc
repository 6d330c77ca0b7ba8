#include <fmt/core.h>

#include "cli/interrupt.h"
#include "cli/options/cluster_options.h"
#include "cli/options/server_options.h"
#include "cli/options/settings.h"
#include "cli/output/printer.h"
#include "cli/stores.h"
#include "cli/values.h"
#include "cluster/init.h"
#include "net/hadoop/network.h"
#include "service/cluster_service.h"

namespace varve::cli {
namespace {

class ClusterInit final : public Command {
 public:
  Parameters parameters() override {
    Parameters all{
        journal_option(journal_, "qjournal://A:8485;B:8485;C:8485/NAME; every node must be up"),
        store_option(store_),
        {"--from", "DIR", "Begin with a copy of a stopped server's folder", into(folder_)},
        format_option(format_)};
    append(all, engine_parameters(options_), "Settings, with --from");
    return all;
  }

  [[nodiscard]] Status validate() const override {
    return check_journal_and_store(journal_, store_);
  }

  Status run() override {
    const auto network = net::hadoop_network();
    const journal::Uri uri = journal_.value_or(journal::Uri());
    cluster::Config config{.journal = uri, .network = network.get(), .engine = options_};
    config.timeout = kTimeout;
    VARVE_ASSIGN(config.store, make_store(store_));
    VARVE_TRY(
        cluster::init(std::move(config), folder_.empty() ? std::nullopt : std::optional(folder_)));
    return print_outcome(
        format_,
        "made the cluster; start each server with `varve serve` and the same --journal and --store",
        {{"journal", edn::Form::string(uri.text())}, {"store", edn::Form::string(store_)}});
  }

 private:
  static constexpr Millis kTimeout = 10'000;  // no client is waiting

  std::optional<journal::Uri> journal_;
  std::string store_;
  std::string folder_;
  Format format_ = Format::kTable;
  engine::Options options_;
};

// An order for a cluster's leader.
class LeaderCommand : public Command {
 public:
  Parameters parameters() final {
    Parameters all{own_parameter()};
    append(all, server_parameters(remote_), "Options");
    all.push_back(format_option(format_));
    return all;
  }

  Status run() final {
    VARVE_ASSIGN(net::RemoteOptions remote, with_default_servers(remote_));
    const Interrupt interrupt;
    return execute(*net::remote_cluster(std::move(remote)), format_, interrupt.cancellation());
  }

 private:
  virtual Parameter own_parameter() = 0;
  virtual Status execute(service::ClusterService& cluster, Format format,
                         const Cancellation& stop) = 0;

  net::RemoteOptions remote_;
  Format format_ = Format::kTable;
};

class ClusterFailover final : public LeaderCommand {
  Parameter own_parameter() override {
    return {"--to", "ADDR", "The standby that should lead (any)", into(to_, parse_address)};
  }

  Status execute(service::ClusterService& cluster, Format format,
                 const Cancellation& stop) override {
    VARVE_ASSIGN(const service::NewLeader leader, cluster.failover(to_ ? to_->text() : "", stop));
    return print_outcome(
        format, fmt::format("{} leads, in epoch {}", leader.address, leader.epoch),
        {{"leader", edn::Form::string(leader.address)}, {"epoch", count_form(leader.epoch)}});
  }

  std::optional<Address> to_;
};

class ClusterRebuildNode final : public LeaderCommand {
  Parameter own_parameter() override {
    return {"ADDR", "", "The journal node, as the leader's --journal names it",
            into(address_, journal::node_address), Parameter::Use::kRequired};
  }

  Status execute(service::ClusterService& cluster, Format format,
                 const Cancellation& stop) override {
    VARVE_TRY(cluster.rebuild_node(address_, stop));
    return print_outcome(format, "rebuilt " + address_, {{"node", edn::Form::string(address_)}});
  }

  std::string address_;
};

const Registration kClusterGroup({"cluster", "Make and look after a cluster of servers",
                                  "varve cluster status"});
const Registration kClusterInit(
    {"cluster init", "Make a cluster of new journal nodes and an empty store",
     "varve cluster init --journal 'qjournal://a:8485;b:8485;c:8485/lakes' --store "
     "s3://bucket/lakes",
     make<ClusterInit>});
const Registration kClusterFailover({"cluster failover",
                                     "Hand the lead to a standby, failing no write",
                                     "varve cluster failover --to b:4334", make<ClusterFailover>});
const Registration kClusterRebuildNode({"cluster rebuild-node",
                                        "Take back a journal node that has lost its disk",
                                        "varve cluster rebuild-node c:8485",
                                        make<ClusterRebuildNode>});

}  // namespace
}  // namespace varve::cli
