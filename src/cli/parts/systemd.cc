#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "cli/server_part.h"
#include "cli/text.h"
#include "net/process/child.h"

namespace varve::cli {
namespace {

// See sd_notify(3). If this fails, systemd gives up waiting and says so.
void notify_systemd(std::string_view state) {
  std::string path = environment("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() > sizeof address.sun_path) return;
  if (path.front() == '@') path.front() = '\0';
  path.copy(address.sun_path, path.size());
  const net::Descriptor line(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(line.get(), state.data(), state.size(), MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

// Makes `systemctl start` return only once the server answers.
class SystemdPart final : public ServerPart {
 public:
  // Parts start in the order of these names, and this one must be the last.
  [[nodiscard]] std::string_view section() const override { return "systemd"; }
  Parameters parameters() override { return {}; }
  Status open(Serving& /*serving*/) override { return {}; }

  Status start(const std::string& /*endpoint*/) override {
    notify_systemd("READY=1");
    return {};
  }
};

const PartRegistration kSystemdPart(make_part<SystemdPart>);

}  // namespace
}  // namespace varve::cli
