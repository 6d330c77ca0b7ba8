#pragma once

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/bind_handler.hpp>
#include <boost/beast/core/error.hpp>
#include <boost/beast/core/role.hpp>
#include <functional>

#include "net/http/tls.h"

// What Beast's WebSockets read and write. Only websocket.cc includes this.
namespace varve::net {

using LoopExecutor = boost::asio::io_context::executor_type;
using LoopSocket = boost::asio::basic_stream_socket<boost::asio::ip::tcp, LoopExecutor>;

// A socket, with or without TLS, that notes when it last made progress, also inside a long message:
// an operation begins only when the one before it has moved some bytes.
class WatchedSocket : public LoopSocket {
 public:
  using LoopSocket::LoopSocket;
  using LoopSocket::write_some;

  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    read_at = system_clock().elapsed();
    if (!tls) return LoopSocket::async_read_some(buffers, std::forward<Handler>(handler));
    persist([into = first_space(buffers)](TlsSession& session) { return session.read(into); },
            std::forward<Handler>(handler));
  }

  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    wrote_at = system_clock().elapsed();
    if (!tls) return LoopSocket::async_write_some(buffers, std::forward<Handler>(handler));
    persist([buffers](TlsSession& session) { return write_record(session, buffers); },
            std::forward<Handler>(handler));
  }

  // It does not wait.
  template <typename Buffers>
  std::size_t write_some(const Buffers& buffers, boost::beast::error_code& error) {
    if (!tls) return LoopSocket::write_some(buffers, error);
    const Moved moved = write_record(*tls, buffers);
    error = error_of(moved);
    return moved.bytes;
  }

  std::shared_ptr<TlsSession> tls;  // its only owner
  Millis read_at = 0;
  Millis wrote_at = 0;

 private:
  using Attempt = std::move_only_function<Moved(TlsSession&)>;
  using Done = std::move_only_function<void(boost::beast::error_code, std::size_t)>;

  template <typename Buffers>
  static std::span<char> first_space(const Buffers& buffers) {
    const auto end = boost::asio::buffer_sequence_end(buffers);
    for (auto each = boost::asio::buffer_sequence_begin(buffers); each != end; ++each) {
      const boost::asio::mutable_buffer space = *each;
      if (space.size() > 0) return {static_cast<char*>(space.data()), space.size()};
    }
    return {};
  }

  // A frame's header shares a record with its payload.
  template <typename Buffers>
  static Moved write_record(TlsSession& session, const Buffers& buffers) {
    std::array<char, kTlsRecordBytes> record;
    const std::size_t size = boost::asio::buffer_copy(boost::asio::buffer(record), buffers);
    return session.write({record.data(), size});
  }

  static boost::beast::error_code error_of(Moved moved) {
    if (moved.stop == Moved::Stop::kNone) return {};
    return boost::asio::error::eof;
  }

  void persist(Attempt attempt, Done done) {
    const Moved moved = attempt(*tls);
    if (moved.stop == Moved::Stop::kNone || moved.stop == Moved::Stop::kEnded) {
      boost::asio::post(get_executor(), [done = std::move(done), moved]() mutable {
        done(error_of(moved), moved.bytes);
      });
      return;
    }
    // The session ends no later than this object does.
    async_wait(moved.stop == Moved::Stop::kNeedsInput ? wait_read : wait_write,
               [this, session = std::weak_ptr(tls), attempt = std::move(attempt),
                done = std::move(done)](boost::beast::error_code error) mutable {
                 if (session.expired()) error = boost::asio::error::operation_aborted;
                 if (error) return done(error, 0);
                 persist(std::move(attempt), std::move(done));
               });
  }
};

// Beast finds this. Its own would not yield the loop for as long as the peer keeps sending.
template <typename Handler>
void async_teardown(boost::beast::role_type /*role*/, WatchedSocket& socket, Handler&& handler) {
  boost::asio::post(
      socket.get_executor(),
      boost::beast::bind_front_handler(std::forward<Handler>(handler), boost::beast::error_code()));
}

}  // namespace varve::net
