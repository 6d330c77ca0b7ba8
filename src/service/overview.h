#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "service/cluster_service.h"
#include "service/gate.h"
#include "service/host.h"

namespace varve::sync {
class Hub;
}

namespace varve::service {

class Duplications;
class Sinks;

// How far a sink or a duplication has got. Only the leader knows.
struct FollowerProgress {
  std::optional<T> t;  // what the other side holds
  std::optional<std::uint64_t> lag;
  std::string error;
};

struct SinkFlow {
  std::string name;
  std::string state = "unknown";
  FollowerProgress progress;
};

struct DuplicationFlow {
  std::string remote;
  std::int32_t dupid = 0;
  std::string status;
  FollowerProgress progress;
};

struct DeviceFlow {
  std::size_t tables = 0;
  std::size_t connected = 0;
};

struct DatabaseFlow {
  std::string name;
  std::string standing;
  std::string source;  // the cluster that it follows
  std::string error;   // why it cannot be read
  T basis = 0;
  T index_basis = 0;
  std::size_t unindexed_bytes = 0;
  std::size_t stored_runs = 0;
  std::vector<SinkFlow> sinks;
  std::vector<DuplicationFlow> duplications;
  std::optional<DeviceFlow> devices;
};

struct ClusterFlow {
  ClusterStatus status;       // its lists are empty until there is an age
  std::optional<Millis> age;  // of the lists

  // "up", "unformatted", "failing" or "unreachable".
  static std::string state_of(const journal::NodeReport& node);
  // How many records it is behind the furthest node; nothing unless it is up.
  [[nodiscard]] std::optional<std::uint64_t> lag_of(const journal::NodeReport& node) const;
};

// One server's picture of where data comes from and goes to.
struct Overview {
  Millis time = 0;
  Millis started = 0;
  std::string address;
  bool ready = false;
  ServerStatus server;
  engine::Statistics statistics;
  std::uint64_t queries = 0;
  std::size_t cache_limit = 0;
  std::size_t memtable_limit = 0;
  std::optional<ClusterFlow> cluster;
  std::vector<DatabaseFlow> databases;
};

// Makes overviews. It waits a quarter of a second at most for whatever depends on other machines,
// and then uses what it last heard. Ownership: what it watches must outlive it. Threads: any.
class Monitor {
 public:
  struct Watched {
    const Host& host;
    std::string address;  // where other servers reach this one
    const Cancellation& draining;
    // These may be null.
    Sinks* sinks = nullptr;
    Duplications* duplications = nullptr;
    const sync::Hub* hub = nullptr;
  };

  explicit Monitor(Watched watched);
  ~Monitor();

  // Only with the databases that the caller may read. Unless that is all of them, trouble is not
  // spelled out, since it may name any.
  Overview overview(const Gate& gate, const Caller& caller);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// As proto/openapi.json describes it.
std::string overview_json(const Overview& overview);
// The answer to Prometheus. `folder` is the server's, or empty.
std::string overview_metrics(const Overview& overview, const std::string& folder);

}  // namespace varve::service
