#pragma once

#include <memory>

#include "net/grpc/client.h"
#include "net/grpc/method.h"
#include "service/device_sync.h"
#include "service/host.h"

// Both ends of varve.v1.DeviceSync.
namespace varve::net {

inline constexpr const char* kDeviceSyncService = "varve.v1.DeviceSync";

// `devices` must outlive the methods.
void add_device_sync(Methods& methods, service::DeviceSync& devices);

std::unique_ptr<service::DeviceSync> remote_device_sync(RemoteOptions options);

// Takes devices' changes to the writer: this server's engine, or else the cluster's leader, for
// which it waits as other writes do. Threads: any.
class SyncCourier {
 public:
  using Done = std::function<void(Result<v1::SyncOutcome>)>;

  // `host` must outlive it. The credentials are those for calling the leader.
  static std::unique_ptr<SyncCourier> of(const service::Host& host, Credentials credentials = {});
  // Calls stop().
  virtual ~SyncCourier() = default;

  // A sync::Committer. `done` is called once, perhaps before this returns.
  virtual void commit(v1::SyncChange change, Done done) = 0;
  // Returns once every `done` has. Later changes fail at once with Code::kUnavailable.
  virtual void stop() = 0;
};

}  // namespace varve::net
