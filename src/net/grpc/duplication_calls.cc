#include "net/grpc/duplication_calls.h"

#include "duplication/receiver.h"
#include "net/grpc/asking.h"
#include "net/grpc/duplication_link.h"

namespace varve::net {
namespace {

using service::LocalDuplications;

constexpr const char* kDuplicationsService = "varve.v1.Duplications";
constexpr const char* kShippingService = "varve.v1.Shipping";

Result<v1::AddDuplicationResponse> add_duplication(LocalDuplications& duplications,
                                                   const v1::AddDuplicationRequest& request,
                                                   const Cancellation& /*stop*/) {
  return duplications.add(request);
}

Result<v1::ModifyDuplicationResponse> modify_duplication(
    LocalDuplications& duplications, const v1::ModifyDuplicationRequest& request,
    const Cancellation& /*stop*/) {
  return duplications.modify(request);
}

Result<v1::QueryDuplicationResponse> query_duplication(LocalDuplications& duplications,
                                                       const v1::QueryDuplicationRequest& request,
                                                       const Cancellation& /*stop*/) {
  return duplications.query(request);
}

Result<v1::DuplicationEntry> wait_for_duplication(LocalDuplications& duplications,
                                                  const v1::WaitForDuplicationRequest& request,
                                                  const Cancellation& stop) {
  return duplications.wait(request, stop);
}

Result<v1::PromoteDatabaseResponse> promote_database(LocalDuplications& duplications,
                                                     const v1::PromoteDatabaseRequest& request,
                                                     const Cancellation& stop) {
  return duplications.promote(request, stop);
}

Result<v1::RetireResponse> retire_database(LocalDuplications& duplications,
                                           const v1::RetireRequest& request,
                                           const Cancellation& stop) {
  return duplications.retire(request, stop);
}

// Receipts leave from the committing thread while this one reads. The transport's own calls allow
// that, and a forwarded one would not, so a server that does not lead refuses the stream.
Status receive_shipments(LocalDuplications& duplications, Call& call) {
  duplication::Receiver receiver(
      duplications.reception(),
      [&call](const v1::ShipReceipt& receipt) { call.send(receipt.SerializeAsString()); },
      call.stop(),
      [&call](const std::string& database) {
        return call.require(service::Operation::kFeedFollower, database);
      });
  while (true) {
    VARVE_TRY(call.wait_for_room());
    VARVE_ASSIGN(const std::optional<std::string> frame, call.read());
    if (!frame || !receiver.take(*frame)) return {};
  }
}

class RemoteDuplications final : public service::Duplications {
 public:
  explicit RemoteDuplications(RemoteOptions options) : servers_(std::move(options)) {}

  Result<v1::AddDuplicationResponse> add(const v1::AddDuplicationRequest& request) override {
    return call<v1::AddDuplicationResponse>(Effect::kRepeatableChange, "AddDuplication", request);
  }
  Result<v1::ModifyDuplicationResponse> modify(
      const v1::ModifyDuplicationRequest& request) override {
    return call<v1::ModifyDuplicationResponse>(Effect::kChange, "ModifyDuplication", request);
  }
  Result<v1::QueryDuplicationResponse> query(const v1::QueryDuplicationRequest& request) override {
    return call<v1::QueryDuplicationResponse>(Effect::kRead, "QueryDuplication", request);
  }
  Result<v1::DuplicationEntry> wait(const v1::WaitForDuplicationRequest& request,
                                    const Cancellation& stop) override {
    return call<v1::DuplicationEntry>(Effect::kRead, "WaitForDuplication", request, stop);
  }
  Result<v1::PromoteDatabaseResponse> promote(const v1::PromoteDatabaseRequest& request,
                                              const Cancellation& stop) override {
    return call<v1::PromoteDatabaseResponse>(Effect::kRepeatableChange, "PromoteDatabase", request,
                                             stop);
  }

 private:
  using Effect = ServerList::Effect;

  template <typename Response>
  Result<Response> call(Effect effect, const char* method,
                        const google::protobuf::MessageLite& request,
                        const Cancellation& stop = {}) {
    return ask<Response>(servers_, effect, kDuplicationsService, method, request, stop);
  }

  ServerList servers_;
};

class RemoteClusters final : public duplication::Remotes {
 public:
  explicit RemoteClusters(RemoteClusterMap clusters) : clusters_(std::move(clusters)) {}

  std::unique_ptr<duplication::Link> dial(const std::string& remote, std::size_t turn,
                                          std::function<void()> wake) override {
    const RemoteOptions& cluster = clusters_.at(remote);
    return open_duplex_link(cluster.addresses[turn % cluster.addresses.size()],
                            method_path(kShippingService, "Ship"), std::move(wake),
                            cluster.credentials);
  }

  Result<v1::RetireResponse> retire(const v1::RetireRequest& request,
                                    const Cancellation& stop) override {
    ServerList servers(clusters_.at(request.source()));
    return ask<v1::RetireResponse>(servers, ServerList::Effect::kRepeatableChange, kShippingService,
                                   "Retire", request, stop);
  }

 private:
  const RemoteClusterMap clusters_;
};

}  // namespace

void add_duplications(Methods& methods, LocalDuplications& duplications) {
  const ServiceBuilder own(methods, kDuplicationsService, duplications);
  own.leader(Route::kLeaderRepeatable).unary("AddDuplication", add_duplication);
  own.leader().unary("ModifyDuplication", modify_duplication);
  own.leader(Route::kLeaderRepeatable).unary("QueryDuplication", query_duplication);
  own.leader(Route::kLeaderRepeatable)
      .unary("WaitForDuplication", wait_for_duplication, Lane::kFeeds);
  own.leader(Route::kLeaderRepeatable)
      .unary("PromoteDatabase", promote_database, Lane::kLongRequests);

  ServiceBuilder shipping(methods, kShippingService, duplications);
  shipping.dialogue("Ship", Lane::kFeeds, receive_shipments);
  shipping.leader(Route::kLeaderRepeatable).unary("Retire", retire_database, Lane::kLongRequests);
}

std::unique_ptr<service::Duplications> remote_duplications(RemoteOptions options) {
  return std::make_unique<RemoteDuplications>(std::move(options));
}

std::unique_ptr<duplication::Remotes> remote_clusters(RemoteClusterMap clusters) {
  return std::make_unique<RemoteClusters>(std::move(clusters));
}

}  // namespace varve::net
