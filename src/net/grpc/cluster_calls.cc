// Both ends of varve.v1.Cluster, but for Forward.

#include "net/grpc/asking.h"
#include "net/grpc/cluster_codec.h"
#include "net/grpc/errors.h"
#include "net/grpc/services.h"
#include "service/cluster_admin.h"
#include "service/token_listings.h"

namespace varve::net {
namespace {

using service::Host;

std::unexpected<Error> in_no_cluster() {
  return fail(Code::kUnsupported, "this server has a folder of its own, and is in no cluster", {},
              "see `varve status`, or make a cluster with `varve cluster init --from`");
}

Result<service::ClusterAdmin*> admin_of(const Host& host) {
  if (host.admin == nullptr) return in_no_cluster();
  return host.admin;
}

Result<v1::ClusterStatusResponse> cluster_status(const Host& host,
                                                 const v1::ClusterStatusRequest& /*request*/,
                                                 Call& call) {
  VARVE_ASSIGN(auto* const admin, admin_of(host));
  VARVE_ASSIGN(service::ClusterStatus status, admin->status());
  for (service::ServerReport& server : status.servers) {
    server.trouble = service::visible_trouble(std::move(server.trouble), call.caller());
  }
  v1::ClusterStatusResponse response;
  to_wire(status, response);
  return response;
}

Result<v1::FailoverResponse> fail_over(const Host& host, const v1::FailoverRequest& request,
                                       const Cancellation& stop) {
  VARVE_ASSIGN(auto* const admin, admin_of(host));
  VARVE_ASSIGN(const service::NewLeader leader, admin->failover(request.to(), stop));
  v1::FailoverResponse response;
  response.set_leader(as_utf8(leader.address));
  response.set_epoch(leader.epoch);
  return response;
}

Result<v1::RebuildNodeResponse> rebuild(const Host& host, const v1::RebuildNodeRequest& request,
                                        const Cancellation& stop) {
  VARVE_ASSIGN(auto* const admin, admin_of(host));
  VARVE_TRY(admin->rebuild_node(request.address(), stop));
  return v1::RebuildNodeResponse();
}

Result<v1::Mark> confirm_lead(const Host& host, const v1::ConfirmRequest& /*request*/,
                              const Cancellation& /*stop*/) {
  VARVE_TRY(admin_of(host));
  VARVE_ASSIGN(const journal::Mark mark, host.router->member().confirm());
  v1::Mark response;
  to_wire(mark, response);
  return response;
}

Result<v1::Servers> take_report(const Host& host, const v1::Server& request,
                                const Cancellation& /*stop*/) {
  VARVE_ASSIGN(auto* const admin, admin_of(host));
  VARVE_ASSIGN(const auto all, admin->note(from_wire(request)));
  v1::Servers response;
  to_wire(all, response);
  return response;
}

Status refuse_forward(const Host& /*host*/, Call& call) {
  VARVE_ASSIGN(const std::optional<std::string> bytes, call.read());
  VARVE_TRY(parse<v1::ForwardRequest>(bytes.value_or("")));
  return in_no_cluster();
}

class RemoteCluster final : public service::ClusterService {
 public:
  explicit RemoteCluster(RemoteOptions options) : servers_(std::move(options)) {}

  Result<service::ClusterStatus> status() override {
    VARVE_ASSIGN(const auto response, ask<v1::ClusterStatusResponse>(
                                          servers_, ServerList::Effect::kRead, kClusterService,
                                          "Status", v1::ClusterStatusRequest(), Cancellation()));
    return from_wire(response);
  }

  Result<service::NewLeader> failover(const std::string& to, const Cancellation& stop) override {
    v1::FailoverRequest request;
    request.set_to(to);
    VARVE_ASSIGN(const auto response, order<v1::FailoverResponse>("Failover", request, stop));
    return service::NewLeader{response.leader(), response.epoch()};
  }

  Status rebuild_node(const std::string& address, const Cancellation& stop) override {
    v1::RebuildNodeRequest request;
    request.set_address(address);
    VARVE_TRY(order<v1::RebuildNodeResponse>("RebuildNode", request, stop));
    return {};
  }

 private:
  template <typename Response>
  Result<Response> order(const char* method, const google::protobuf::MessageLite& request,
                         const Cancellation& stop) {
    auto response = ask<Response>(servers_, ServerList::Effect::kChange, kClusterService, method,
                                  request, stop);
    if (!response && response.error().code == Code::kInDoubt) {
      response.error().remedy = "see `varve cluster status` for what came of it";
    }
    return response;
  }

  ServerList servers_;
};

}  // namespace

void add_cluster(Methods& methods, const Host& host) {
  ServiceBuilder cluster(methods, kClusterService, host);
  cluster.unary("Status", cluster_status, Lane::kLongRequests);
  cluster.leader().unary("Failover", fail_over);
  cluster.leader().unary("RebuildNode", rebuild);
  cluster.leader(Route::kLeaderRepeatable).unary("Confirm", confirm_lead);
  cluster.leader(Route::kLeaderRepeatable).unary("Announce", take_report);
  if (host.router == nullptr) cluster.dialogue("Forward", Lane::kFeeds, refuse_forward);
}

std::unique_ptr<service::ClusterService> remote_cluster(RemoteOptions options) {
  return std::make_unique<RemoteCluster>(std::move(options));
}

}  // namespace varve::net
