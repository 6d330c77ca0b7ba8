#pragma once

#include "net/http/connection.h"
#include "net/http/server.h"

namespace boost::asio {
class io_context;
}

namespace varve::net {

// A server's WebSockets. Threads: only the one that runs the loop.
class WebSockets {
 public:
  // `hang_up` takes over each descriptor once the protocol has no more use for it.
  static std::unique_ptr<WebSockets> on(boost::asio::io_context& loop, Millis keepalive,
                                        std::function<void(int)> hang_up);
  // Drops those that are left. The loop must not run again.
  virtual ~WebSockets() = default;

  // Takes over the descriptor. Answers the handshake, or refuses one that is malformed.
  virtual void open(HttpConnection connection, const HttpRequest& request,
                    const Upgrade& upgrade) = 0;
  // Begins to close each with 1001.
  virtual void close_all() = 0;
  [[nodiscard]] virtual std::size_t size() const = 0;
};

}  // namespace varve::net
