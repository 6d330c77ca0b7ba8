#include "service/duplications.h"

#include "duplication/receiver.h"
#include "duplication/supervisor.h"

namespace varve::service {
namespace {

class SupervisedDuplications final : public LocalDuplications {
 public:
  SupervisedDuplications(duplication::Site site, std::unique_ptr<duplication::Remotes> remotes)
      : site_(std::move(site)), remotes_(std::move(remotes)) {}

  Result<v1::AddDuplicationResponse> add(const v1::AddDuplicationRequest& request) override {
    return supervisor_.add(request);
  }
  Result<v1::ModifyDuplicationResponse> modify(
      const v1::ModifyDuplicationRequest& request) override {
    return supervisor_.modify(request);
  }
  Result<v1::QueryDuplicationResponse> query(const v1::QueryDuplicationRequest& request) override {
    return supervisor_.control().query(request);
  }
  Result<v1::SyncDuplicationsResponse> sync(const v1::SyncDuplicationsRequest& request) override {
    return supervisor_.control().sync(request);
  }
  Result<v1::DuplicationEntry> wait(const v1::WaitForDuplicationRequest& request,
                                    const Cancellation& stop) override {
    return supervisor_.wait({request.database(), request.remote()}, stop);
  }
  Result<v1::PromoteDatabaseResponse> promote(const v1::PromoteDatabaseRequest& request,
                                              const Cancellation& stop) override {
    return supervisor_.promote(request, stop);
  }
  Result<v1::RetireResponse> retire(const v1::RetireRequest& request,
                                    const Cancellation& stop) override {
    return supervisor_.retire(request, stop);
  }

  [[nodiscard]] const std::string& cluster_name() const override { return site_.name; }
  duplication::Reception& reception() override { return reception_; }

 private:
  const duplication::Site site_;
  const std::unique_ptr<duplication::Remotes> remotes_;
  duplication::Reception reception_{site_};
  duplication::Supervisor supervisor_{site_, remotes_.get()};
};

}  // namespace

std::unique_ptr<LocalDuplications> local_duplications(
    duplication::Site site, std::unique_ptr<duplication::Remotes> remotes) {
  return std::make_unique<SupervisedDuplications>(std::move(site), std::move(remotes));
}

}  // namespace varve::service
