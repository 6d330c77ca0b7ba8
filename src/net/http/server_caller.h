#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <list>
#include <thread>

#include "net/http/connection.h"
#include "net/http/messages.h"

namespace varve::net {

// The server's record of a connection that is no WebSocket.
struct HttpCaller {
  using List = std::list<std::shared_ptr<HttpCaller>>;

  explicit HttpCaller(boost::asio::io_context& loop) : socket(loop), deadline(loop) {}

  // Whether the connection may go on. Once a response has begun, closing is the only way to report.
  bool respond(HttpResponse response, Millis patience);
  // Cancels the requests of those who have hung up.
  static void cancel_departed(const List& callers);

  boost::asio::posix::stream_descriptor socket;
  HttpConnection connection;
  boost::asio::steady_timer deadline;
  RequestReader reader;
  List* list = nullptr;  // that owns it
  List::iterator place;
  std::size_t partial_bytes = 0;  // counted among those of small requests that are not whole
  bool greeted = false;           // its first byte has shown whether it speaks TLS
  // Set once the server has hung up. Until then, input keeps the connection from closing.
  std::optional<Millis> discard_until;

  // Of the request in hand.
  Exchange exchange;
  std::unique_ptr<HttpErrand> errand;
  std::size_t body_share = 0;  // of HttpOptions::body_memory
  std::size_t progress = 0;    // how much had come when the deadline was last moved
  std::jthread answerer;       // last, so that it ends before what it uses
};

}  // namespace varve::net
