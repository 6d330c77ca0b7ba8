#pragma once

#include <memory>
#include <string>
#include <vector>

#include "net/grpc/credentials.h"
#include "service/service.h"

namespace varve::service {
class ClusterService;
}

namespace varve::net {

struct RemoteOptions {
  // Of one server, or of several in one cluster.
  std::vector<std::string> addresses;
  Credentials credentials;
  // How long a call that makes no progress is tried again, while some server answers.
  Millis retry_for = 5000;
  // Whether each read first waits for every write that any server has answered.
  bool sync = false;
};

// The operations on the leader, or failing that on any server that answers. Errors arrive with
// their code, cause, place and remedy; with no server they are Code::kUnavailable. A change that
// broke off is Code::kInDoubt, unless it was safe to repeat and that settled it.
std::unique_ptr<service::Service> remote_service(RemoteOptions options);
std::unique_ptr<service::Service> remote_service(std::vector<std::string> addresses,
                                                 std::string token);

std::unique_ptr<service::ClusterService> remote_cluster(RemoteOptions options);

}  // namespace varve::net
