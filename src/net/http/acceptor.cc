#include "net/http/acceptor.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/ip_address.h"
#include "base/logging.h"

namespace varve::net {
namespace {

constexpr int kAcceptsInOneTurn = 64;
constexpr std::chrono::milliseconds kPauseInAccepting{50};
constexpr Millis kBetweenRefusalWarnings = 10'000;

}  // namespace

std::size_t spare_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return 512;
  const rlim_t all = limit.rlim_cur;
  return all - std::min(all / 2, std::max<rlim_t>(1024, all / 10));
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

HttpAcceptor::HttpAcceptor(boost::asio::io_context& loop, TcpListener listener,
                           const AllowList* allowed, std::function<void(int socket)> admit)
    : listener_(std::move(listener)),
      allowed_(allowed),
      admit_(std::move(admit)),
      doorbell_(loop, listener_.socket.number()),
      pause_(loop) {
  doorbell_.non_blocking(true);
  await_callers();
}

void HttpAcceptor::stop() {
  if (std::exchange(stopped_, true)) return;
  std::ignore = doorbell_.release();  // the listener closes it
  shutdown(listener_.socket.number(), SHUT_RDWR);
}

void HttpAcceptor::warn(const std::string& why) {
  const Millis now = system_clock().elapsed();
  if (now < quiet_until_) return;
  quiet_until_ = now + kBetweenRefusalWarnings;
  report(Severity::kWarning, listener_.address() + " is refusing connections: " + why);
}

void HttpAcceptor::await_callers() {
  doorbell_.async_wait(boost::asio::posix::stream_descriptor::wait_read,
                       [this](boost::system::error_code) {
                         if (!stopped_) accept_some();
                       });
}

void HttpAcceptor::accept_some() {
  for (int turn = 0; turn < kAcceptsInOneTurn; ++turn) {
    const int connection =
        accept4(listener_.socket.number(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0) {
      if (errno == EAGAIN) break;
      if (errno == EINTR || errno == ECONNABORTED) continue;
      warn(socket_failure().error().cause);
      pause_.expires_after(kPauseInAccepting);
      return pause_.async_wait([this](boost::system::error_code) {
        if (!stopped_) await_callers();
      });
    }
    if (allowed_ != nullptr && !allowed_->admits(connection)) {
      close(connection);
      continue;
    }
    const int on = 1;
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    admit_(connection);
  }
  await_callers();
}

}  // namespace varve::net
