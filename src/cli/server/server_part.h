#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/values.h"
#include "net/grpc/credentials.h"
#include "net/grpc/method.h"
#include "net/http/route.h"
#include "service/host.h"

namespace varve::service {
class DeviceSync;
class Duplications;
class Sinks;
}  // namespace varve::service
namespace varve::sync {
class Hub;
}

// To give `varve serve` more to run, add a file to parts/ with a ServerPart and its registration.
namespace varve::cli {

// What the parts of one server share. It outlives them.
struct Serving {
  const service::Host& host;
  Address listen;  // of gRPC, as it was asked for
  bool insecure = false;
  net::GrpcSecurity security;
  std::string folder;     // empty if it has none
  Cancellation draining;  // cancelled once it is about to stop

  // Parts fill these in as they open.
  net::Methods methods;
  net::HttpRoutes routes;
  service::Sinks* sinks = nullptr;
  service::Duplications* duplications = nullptr;
  service::DeviceSync* devices = nullptr;
  const sync::Hub* hub = nullptr;  // if it serves devices
};

// Destroying it stops it. That happens once no gRPC call is left, and before the engine closes.
class ServerPart {
 public:
  virtual ~ServerPart() = default;

  // The heading of its options in the help. Parts open and start in the order of these names.
  [[nodiscard]] virtual std::string_view section() const = 0;
  virtual Parameters parameters() = 0;
  // See Command::validate. `insecure` allows listening beyond loopback with no authentication.
  [[nodiscard]] virtual Status validate(bool /*insecure*/) const { return {}; }
  // Adds its gRPC methods and HTTP routes.
  virtual Status open(Serving& serving) = 0;
  // Every part is open, and other servers now reach this one at `endpoint`.
  virtual Status start(const std::string& /*endpoint*/) { return {}; }
  // Takes no more requests, and ends those in hand. Every part stops, the last first and
  // perhaps without having opened or started, before any is destroyed.
  virtual void stop() {}
};

struct PartRegistration {
  explicit PartRegistration(std::unique_ptr<ServerPart> (*make)()) noexcept;
};

template <typename Kind>
std::unique_ptr<ServerPart> make_part() {
  return std::make_unique<Kind>();
}

// One of each, by section.
std::vector<std::unique_ptr<ServerPart>> make_server_parts();

}  // namespace varve::cli
