#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

#include "net/http/server.h"

namespace varve::net {

// How many connections leave the rest of the process enough files.
std::size_t spare_descriptors();

// Takes a listener's connections on an event loop. Threads: only the one that runs the loop.
// Ownership: the loop and `allowed` must outlive it, and the loop must not run again after it.
class HttpAcceptor {
 public:
  // `admit` takes over each socket, which never blocks. With `allowed`, others are closed at once.
  HttpAcceptor(boost::asio::io_context& loop, TcpListener listener, const AllowList* allowed,
               std::function<void(int socket)> admit);
  HttpAcceptor(const HttpAcceptor&) = delete;
  HttpAcceptor& operator=(const HttpAcceptor&) = delete;
  ~HttpAcceptor() { stop(); }

  // From now on the system refuses connections.
  void stop();
  // Logs why a connection was turned away, unless it has just logged another.
  void warn(const std::string& why);

 private:
  void await_callers();
  void accept_some();

  const TcpListener listener_;
  const AllowList* const allowed_;
  const std::function<void(int)> admit_;
  boost::asio::posix::stream_descriptor doorbell_;
  boost::asio::steady_timer pause_;
  Millis quiet_until_ = 0;
  bool stopped_ = false;
};

}  // namespace varve::net
