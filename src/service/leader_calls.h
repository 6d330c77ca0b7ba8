#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "journal/quorum/quorum.h"
#include "service/cluster_service.h"
#include "service/delivery.h"

namespace varve::service {

// Another server, which a lease names.
struct Leader {
  std::string endpoint;
  // Whoever is at the endpoint refuses unless it leads this journal in this epoch.
  std::string journal;
  std::uint64_t epoch = 0;
  // How long it may show no sign of life. Once `replaced` says that its lease has moved or lapsed,
  // it gets only a moment to finish answering.
  Millis patience = 0;
  std::function<bool()> replaced;
};

template <typename V>
struct Relayed {
  Result<V> result;
  std::optional<journal::Mark> mark;  // the leader's, from after the work
};

// What a server asks of the leader. A call that certainly did nothing, because the leader was not
// reached or does not lead, fails with Code::kNoLeader, and one that broke off with Code::kInDoubt.
// Threads: any.
class LeaderCalls {
 public:
  virtual ~LeaderCalls() = default;

  // The writes have one author. The leader checks that token's rights, as it does a `caller`'s.
  virtual Relayed<Outcomes> transact(const Leader& leader, std::span<const Write> writes) = 0;
  virtual Relayed<bool> create_database(const Leader& leader, const std::string& name,
                                        const Source& schema, const std::string& caller) = 0;
  virtual Relayed<bool> delete_database(const Leader& leader, const std::string& name,
                                        const std::string& caller) = 0;
  // See cluster::Member::confirm.
  virtual Result<journal::Mark> confirm(const Leader& leader, const Cancellation& stop) = 0;
  // Makes a server known, and returns all that are.
  virtual Result<std::vector<ServerReport>> announce(const Leader& leader, const ServerReport& self,
                                                     const Cancellation& stop) = 0;
};

}  // namespace varve::service
