#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "net/grpc/channel.h"
#include "net/grpc/method.h"
#include "service/leader_calls.h"

namespace varve::net {

// The calling end of varve.v1.Cluster/Forward.
class Forwarder final : public service::LeaderCalls {
 public:
  // Their token is the server key.
  explicit Forwarder(Credentials credentials = {}) : credentials_(std::move(credentials)) {}

  // Has the leader run the method at `path`, as if `call` had come to it.
  service::Relayed<void> relay(const service::Leader& leader, const std::string& path, Call& call);
  // The same for one request and one response, from the token named `caller`.
  service::Relayed<std::string> relay(const service::Leader& leader, const std::string& path,
                                      std::string request, const Cancellation& stop,
                                      std::string_view caller = service::kServerCaller);

  service::Relayed<service::Outcomes> transact(const service::Leader& leader,
                                               std::span<const service::Write> writes) override;
  service::Relayed<bool> create_database(const service::Leader& leader, const std::string& name,
                                         const service::Source& schema,
                                         const std::string& caller) override;
  service::Relayed<bool> delete_database(const service::Leader& leader, const std::string& name,
                                         const std::string& caller) override;
  Result<journal::Mark> confirm(const service::Leader& leader, const Cancellation& stop) override;
  Result<std::vector<service::ServerReport>> announce(const service::Leader& leader,
                                                      const service::ServerReport& self,
                                                      const Cancellation& stop) override;

 private:
  std::shared_ptr<Channel> channel_to(const std::string& endpoint);

  const Credentials credentials_;
  std::mutex mutex_;
  std::string endpoint_;
  std::shared_ptr<Channel> channel_;
};

}  // namespace varve::net
