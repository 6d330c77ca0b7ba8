#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/cancellation.h"
#include "base/error.h"
#include "model/ids.h"
#include "wire/varve_duplication.pb.h"

namespace varve::v1 {
class RetireRequest;
class RetireResponse;
}  // namespace varve::v1

namespace varve::duplication {
class Reception;
class Remotes;
struct Site;
}  // namespace varve::duplication

namespace varve::service {

// The operations on duplications, alike here and on a server. See duplication::Control.
//
// What Pegasus's rules refuse is a response with a verdict. A call fails only for other reasons,
// such as Code::kNoLeader on a server that does not lead. A response follows persistence.
// Threads: any.
class Duplications {
 public:
  virtual ~Duplications() = default;

  virtual Result<v1::AddDuplicationResponse> add(const v1::AddDuplicationRequest& request) = 0;
  virtual Result<v1::ModifyDuplicationResponse> modify(
      const v1::ModifyDuplicationRequest& request) = 0;
  virtual Result<v1::QueryDuplicationResponse> query(
      const v1::QueryDuplicationRequest& request) = 0;
  virtual Result<v1::DuplicationEntry> wait(const v1::WaitForDuplicationRequest& request,
                                            const Cancellation& stop) = 0;
  virtual Result<v1::PromoteDatabaseResponse> promote(const v1::PromoteDatabaseRequest& request,
                                                      const Cancellation& stop) = 0;
};

// What a server offers to Pegasus's control plane besides.
class ServedDuplications : public Duplications {
 public:
  // Raises confirmed decrees, ignoring unknown apps and dupids. Whether the reporting node is known
  // is for the caller to check.
  virtual Result<v1::SyncDuplicationsResponse> sync(const v1::SyncDuplicationsRequest& request) = 0;
  [[nodiscard]] virtual const std::string& cluster_name() const = 0;
};

// And to other clusters. See duplication::Receiver and duplication::retire.
class LocalDuplications : public ServedDuplications {
 public:
  virtual duplication::Reception& reception() = 0;
  virtual Result<v1::RetireResponse> retire(const v1::RetireRequest& request,
                                            const Cancellation& stop) = 0;
};

// It ships the site's databases, unless `remotes` is null. The engine must outlive it.
std::unique_ptr<LocalDuplications> local_duplications(
    duplication::Site site, std::unique_ptr<duplication::Remotes> remotes);

}  // namespace varve::service
