#include "net/grpc/sync_calls.h"

#include "net/grpc/asking.h"

namespace varve::net {
namespace {

using service::DeviceSync;

Result<v1::SyncOutcome> change_sync(DeviceSync& devices, const v1::SyncChange& change, Call& call) {
  // What a server passes on for a device has that device's marks instead.
  const bool by_admin = change.has_enable() || change.has_disable() || change.has_revoke();
  return devices.change(change, by_admin ? call.caller()->name : "");
}

Result<v1::SyncDescription> describe_sync(DeviceSync& devices, const v1::SyncDatabase& request,
                                          const Cancellation& /*stop*/) {
  return devices.describe(request.database());
}

Status send_devices(DeviceSync& devices, const v1::SyncDatabase& request, Call& call) {
  const auto send = [&](const v1::DeviceStatus& device) { return write(call, device); };
  return devices.list_devices(request.database(), send, call.stop());
}

class RemoteDeviceSync final : public DeviceSync {
 public:
  explicit RemoteDeviceSync(RemoteOptions options) : servers_(std::move(options)) {}

  Result<v1::SyncOutcome> change(const v1::SyncChange& change,
                                 const std::string& /*author*/) override {
    return ask<v1::SyncOutcome>(servers_, ServerList::Effect::kRepeatableChange, kDeviceSyncService,
                                "ChangeSync", change, Cancellation());
  }

  Result<v1::SyncDescription> describe(const std::string& database) override {
    return read_one<v1::SyncDescription>(servers_, kDeviceSyncService, "DescribeSync",
                                         request_for(database), Cancellation());
  }

  Status list_devices(const std::string& database, const DeviceVisitor& visit,
                      const Cancellation& stop) override {
    return read_each<v1::DeviceStatus>(servers_, kDeviceSyncService, "ListDevices",
                                       request_for(database), stop, visit);
  }

 private:
  static v1::SyncDatabase request_for(const std::string& database) {
    v1::SyncDatabase request;
    request.set_database(database);
    return request;
  }

  ServerList servers_;
};

}  // namespace

void add_device_sync(Methods& methods, DeviceSync& devices) {
  ServiceBuilder own(methods, kDeviceSyncService, devices);
  own.leader(Route::kLeaderRepeatable).unary("ChangeSync", change_sync);
  own.unary("DescribeSync", describe_sync);
  own.stream("ListDevices", Lane::kLongRequests, send_devices);
}

std::unique_ptr<DeviceSync> remote_device_sync(RemoteOptions options) {
  return std::make_unique<RemoteDeviceSync>(std::move(options));
}

}  // namespace varve::net
