#include "service/device_sync.h"

#include "service/follow.h"
#include "sync/changes.h"
#include "sync/devices.h"
#include "sync/hub.h"

namespace varve::service {
namespace {

class LocalDeviceSync final : public DeviceSync {
 public:
  LocalDeviceSync(engine::Engine& engine, const sync::Hub* hub) : engine_(engine), hub_(hub) {}

  Result<v1::SyncOutcome> change(const v1::SyncChange& change, const std::string& author) override {
    return sync::make_change(engine_, change, author);
  }

  Result<v1::SyncDescription> describe(const std::string& database) override {
    VARVE_ASSIGN(const auto snapshot, engine_.snapshot(database));
    return sync::describe(snapshot->db);
  }

  Status list_devices(const std::string& database, const DeviceVisitor& visit,
                      const Cancellation& stop) override {
    VARVE_ASSIGN(const auto snapshot, engine_.snapshot(database));
    const auto connected = hub_ == nullptr ? std::set<std::string>() : hub_->connected(database);
    return sync::list_devices(snapshot->db, [&](v1::DeviceStatus& device) -> Status {
      VARVE_TRY(check_cancellation(stop));
      device.set_connected(connected.contains(device.id()));
      return visit(device);
    });
  }

 private:
  engine::Engine& engine_;
  const sync::Hub* hub_;
};

}  // namespace

std::unique_ptr<DeviceSync> local_device_sync(engine::Engine& engine, const sync::Hub* hub) {
  return std::make_unique<LocalDeviceSync>(engine, hub);
}

}  // namespace varve::service
