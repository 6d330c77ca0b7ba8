#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/options/cluster_options.h"
#include "cli/options/server_options.h"
#include "cli/output/output.h"
#include "cli/output/printer.h"
#include "model/ids.h"
#include "net/grpc/channel.h"
#include "net/hadoop/network.h"
#include "service/cluster_service.h"

namespace varve::cli {
namespace {

using edn::Form;
using journal::NodeReport;
using service::ServerReport;

Form state_of(const ServerReport& server) { return Form::string(server.silent ? "silent" : "up"); }

Form state_of(const NodeReport& node) {
  constexpr std::array kNames = {"up", "unformatted", "failing", "unreachable"};
  return Form::string(kNames.at(raw(node.state)));
}

Form count_if_known(bool known, std::uint64_t count) { return known ? count_form(count) : Form(); }

Form server_form(const ServerReport& server) {
  return record_form({{"address", Form::string(server.address)},
                      {"role", Form::string(service::role_name(server.role))},
                      {"state", state_of(server)},
                      {"last_index", count_if_known(!server.silent, raw(server.applied))},
                      {"lag", count_if_known(!server.silent, server.lag)},
                      {"trouble", text_or_nil(server.trouble)}});
}

Form node_form(const NodeReport& node) {
  const bool up = node.state == NodeReport::State::kUp;
  return record_form({{"address", Form::string(node.address)},
                      {"state", state_of(node)},
                      {"epoch", count_if_known(up, node.promised_epoch)},
                      {"last_index", count_if_known(up, raw(node.last))},
                      {"trouble", text_or_nil(node.trouble)}});
}

Status print_nested(Format format, const service::ClusterStatus& status) {
  std::vector<Form> servers;
  std::vector<Form> nodes;
  std::ranges::transform(status.servers, std::back_inserter(servers), server_form);
  std::ranges::transform(status.nodes, std::back_inserter(nodes), node_form);
  return print_record(format, {{"journal", Form::string(status.journal)},
                               {"leader", text_or_nil(status.leader)},
                               {"epoch", count_form(status.epoch)},
                               {"servers", Form::vector(std::move(servers))},
                               {"nodes", Form::vector(std::move(nodes))}});
}

Status print_flat(Format format, const service::ClusterStatus& status) {
  const auto printer = records_printer(
      format, {"address", "role", "state", "epoch", "last_index", "lag", "trouble"});
  for (const ServerReport& server : status.servers) {
    VARVE_TRY(printer->row(
        std::array{Form::string(server.address), Form::string(service::role_name(server.role)),
                   state_of(server), count_if_known(server.address == status.leader, status.epoch),
                   count_if_known(!server.silent, raw(server.applied)),
                   count_if_known(!server.silent, server.lag), text_or_nil(server.trouble)}));
  }
  for (const NodeReport& node : status.nodes) {
    const bool up = node.state == NodeReport::State::kUp;
    VARVE_TRY(printer->row(std::array{Form::string(node.address), Form::string("journal"),
                                      state_of(node), count_if_known(up, node.promised_epoch),
                                      count_if_known(up, raw(node.last)), Form(),
                                      text_or_nil(node.trouble)}));
  }
  return printer->finish();
}

service::ClusterStatus ask_nodes(const journal::Uri& uri) {
  const auto network = net::hadoop_network();
  service::ClusterStatus status{
      .journal = uri.text(),
      .nodes = journal::inspect_nodes({.uri = uri, .network = network.get()})};
  for (const NodeReport& node : status.nodes)
    status.epoch = std::max(status.epoch, node.promised_epoch);
  return status;
}

class ClusterStatusCommand final : public Command {
 public:
  Parameters parameters() override {
    Parameters all = server_parameters(remote_);
    all.push_back(
        journal_option(journal_, "Ask only these journal nodes, as when no server is up"));
    all.push_back(format_option(format_));
    return all;
  }

  [[nodiscard]] Status validate() const override {
    if (!journal_ || remote_.addresses.empty()) return {};
    return fail(Code::kInvalid, "--journal and --server do not go together", {},
                "give one of them");
  }

  Status run() override {
    VARVE_ASSIGN(const service::ClusterStatus status,
                 journal_ ? ask_nodes(*journal_) : ask_servers());
    if (!journal_ && status.leader.empty() && format_ == Format::kTable) tell("no server leads");
    return nests(format_) ? print_nested(format_, status) : print_flat(format_, status);
  }

 private:
  [[nodiscard]] Result<service::ClusterStatus> ask_servers() const {
    VARVE_ASSIGN(net::RemoteOptions remote, with_default_servers(remote_));
    auto status = net::remote_cluster(std::move(remote))->status();
    if (!status && status.error().code == Code::kUnavailable &&
        !net::is_tls_mismatch(status.error())) {
      status.error().remedy = "check the address, or ask the journal nodes with --journal URI";
    }
    return status;
  }

  net::RemoteOptions remote_;
  std::optional<journal::Uri> journal_;
  Format format_ = Format::kTable;
};

const Registration kClusterStatus({"cluster status",
                                   "Show the leader, the other servers and the journal nodes",
                                   "varve cluster status --server a,b,c",
                                   make<ClusterStatusCommand>});

}  // namespace
}  // namespace varve::cli
