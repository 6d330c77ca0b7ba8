#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "service/cluster_service.h"
#include "service/router.h"

namespace varve::service {

// The operator's view of a cluster from one of its servers. While that server follows, this reports
// it to the leader about once a second; while it leads, this keeps the others' reports. All but
// status() fail with Code::kNoLeader unless it leads. Ownership: the router must outlive it.
class ClusterAdmin final : public ClusterService {
 public:
  explicit ClusterAdmin(Router& router);
  ~ClusterAdmin() override;

  Result<ClusterStatus> status() override;
  Result<NewLeader> failover(const std::string& to, const Cancellation& stop) override;
  Status rebuild_node(const std::string& address, const Cancellation& stop) override;

  // Gives the servers that are in touch a few seconds to show all that this one shows now.
  void await_others(const Cancellation& stop);

  // Why this server's last few reports have not reached the leader, so that no write would either;
  // empty if they have. A wrong key or certificate shows here, since following needs neither.
  [[nodiscard]] std::string contact_trouble() const;

  // Takes another server's report, and returns every server's.
  Result<std::vector<ServerReport>> note(ServerReport report);

 private:
  struct Entry {
    ServerReport report;
    Millis heard = 0;
  };

  [[nodiscard]] Millis now() const;
  [[nodiscard]] ServerReport own_report() const;
  std::vector<ServerReport> roster();
  Result<std::string> choose_successor(const std::string& to, const Cancellation& stop);
  void keep_announcing();
  void announce_to(const Leader& leader, const ServerReport& own);
  void forget_failures();
  void inherit(std::vector<ServerReport> all);

  Router& router_;
  Cancellation closing_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Entry> others_;
  std::string contact_trouble_;
  int failures_ = 0;        // of reports in a row, to one leader; only the announcer uses it
  std::jthread announcer_;  // last, so that it ends before what it uses
};

}  // namespace varve::service
