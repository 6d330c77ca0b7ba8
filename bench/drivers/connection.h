#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace varve::bench {

// A gRPC client with a TCP connection of its own, to one method on a loopback port.
//
// It sits directly on nghttp2 because the load generator shares the server's cores, and gRPC's own
// client spends about as much on a call as the server does. Any failure throws.
class Connection {
 public:
  using Receiver = std::function<void(std::string_view message)>;

  // A `unary` method gets a call for each message; any other gets one call for all of them.
  Connection(std::uint16_t port, std::string method, bool unary, Receiver receiver);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  [[nodiscard]] int socket() const { return socket_; }

  // Queues a message. On a unary method the previous one must have been answered.
  void send(std::string_view message);
  // Writes what is queued, as far as flow control allows.
  void flush();
  // Reads from the socket, which is readable, and passes on each whole message.
  void receive();

 private:
  struct Callbacks;

  void start_call();
  void deliver();

  int socket_;
  std::string method_;
  bool unary_;
  Receiver receiver_;
  std::unique_ptr<nghttp2_session, decltype(&nghttp2_session_del)> session_;
  std::int32_t call_ = 0;  // the latest stream
  std::string unsent_;     // framed messages
  std::size_t taken_ = 0;  // of those bytes, by nghttp2
  std::string received_;
  std::string failure_;
};

}  // namespace varve::bench
