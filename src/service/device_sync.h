#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/cancellation.h"
#include "base/error.h"
#include "wire/varve_sync.pb.h"

namespace varve::engine {
class Engine;
}
namespace varve::sync {
class Hub;
}

namespace varve::service {

// The operations on device sync, alike here and on a server. See proto/varve_sync.proto.
// Threads: any.
class DeviceSync {
 public:
  using DeviceVisitor = std::function<Status(const v1::DeviceStatus&)>;

  virtual ~DeviceSync() = default;

  // Only a server gives an `author`; see engine::Write.
  virtual Result<v1::SyncOutcome> change(const v1::SyncChange& change,
                                         const std::string& author) = 0;
  virtual Result<v1::SyncDescription> describe(const std::string& database) = 0;
  virtual Status list_devices(const std::string& database, const DeviceVisitor& visit,
                              const Cancellation& stop) = 0;
};

// `hub` knows who is connected, and may be null. Both must outlive it.
std::unique_ptr<DeviceSync> local_device_sync(engine::Engine& engine, const sync::Hub* hub);

}  // namespace varve::service
