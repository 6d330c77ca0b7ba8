#include "net/http/connection.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

namespace varve::net {
namespace {

constexpr int kWriteWaitStep = 100;  // ms

Moved moved_by(ssize_t size, Moved::Stop waiting) {
  if (size > 0) return {static_cast<std::size_t>(size)};
  return {.stop = size < 0 && (errno == EAGAIN || errno == EINTR) ? waiting : Moved::Stop::kEnded};
}

}  // namespace

Moved HttpConnection::read(std::span<char> into) const {
  if (tls) return tls->read(into);
  return moved_by(recv(socket, into.data(), into.size(), MSG_DONTWAIT), Moved::Stop::kNeedsInput);
}

Moved HttpConnection::write(std::string_view bytes) const {
  if (tls) return tls->write(bytes);
  return moved_by(send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL),
                  Moved::Stop::kNeedsRoom);
}

Status HttpConnection::write_all(std::string_view bytes, Millis patience,
                                 const Cancellation* stop) const {
  Millis moved_at = system_clock().elapsed();
  while (!bytes.empty()) {
    const Moved moved = write(bytes);
    if (moved.stop == Moved::Stop::kEnded) return fail(Code::kCancelled, "the client has gone");
    const Millis now = system_clock().elapsed();
    if (moved.bytes > 0) {
      bytes.remove_prefix(moved.bytes);
      moved_at = now;
      continue;
    }
    if (now - moved_at >= patience || (stop != nullptr && stop->cancelled())) {
      return fail(Code::kTimeout, "the client takes nothing");
    }
    const int awaited = moved.stop == Moved::Stop::kNeedsInput ? POLLIN : POLLOUT;
    pollfd watched{.fd = socket, .events = static_cast<short>(awaited)};
    poll(&watched, 1, kWriteWaitStep);
  }
  return {};
}

}  // namespace varve::net
