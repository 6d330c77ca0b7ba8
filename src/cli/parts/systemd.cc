#include "net/process/systemd.h"
#include "cli/server/server_part.h"
#include "cli/text.h"

namespace varve::cli {
namespace {

// Makes `systemctl start` return only once the server answers.
class SystemdPart final : public ServerPart {
 public:
  // Parts start in the order of these names, and this one must be the last.
  [[nodiscard]] std::string_view section() const override { return "systemd"; }
  Parameters parameters() override { return {}; }
  Status open(Serving& /*serving*/) override { return {}; }

  Status start(const std::string& /*endpoint*/) override {
    net::notify_systemd(environment("NOTIFY_SOCKET"), "READY=1");
    return {};
  }
};

const PartRegistration kSystemdPart(make_part<SystemdPart>);

}  // namespace
}  // namespace varve::cli
