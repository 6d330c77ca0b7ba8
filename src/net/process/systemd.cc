#include "net/process/systemd.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "base/tcp.h"

namespace varve::net {

void notify_systemd(std::string path, std::string_view state) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() > sizeof address.sun_path) return;
  if (path.front() == '@') path.front() = '\0';
  path.copy(address.sun_path, path.size());
  const Descriptor line(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(line.number(), state.data(), state.size(), MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

}  // namespace varve::net
