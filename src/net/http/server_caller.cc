#include "net/http/server_caller.h"

#include <poll.h>

namespace varve::net {

bool HttpCaller::respond(HttpResponse response, Millis patience) {
  if (response.produce && !exchange.takes_chunks) exchange.keep_alive = false;
  bool begun = false;
  const ByteSink send = [&](std::string_view bytes) {
    if (!std::exchange(begun, true) && errand) errand->answered(response.status);
    return connection.write_all(bytes, patience,
                                response.endless ? exchange.request.stop.get() : nullptr);
  };
  Status sent = send_response(send, exchange, response);
  if (!sent && !begun) {
    response = errand->refuse(exchange.request, sent.error());
    sent = send_response(send, exchange, response);
  }
  return sent && exchange.keep_alive;
}

void HttpCaller::cancel_departed(const List& callers) {
  std::vector<pollfd> sockets;
  for (const auto& caller : callers) sockets.push_back({caller->connection.socket, POLLRDHUP});
  if (sockets.empty() || poll(sockets.data(), sockets.size(), 0) <= 0) return;
  auto watched = sockets.begin();
  for (const auto& caller : callers) {
    if (watched++->revents != 0) caller->exchange.request.stop->cancel();
  }
}

}  // namespace varve::net
