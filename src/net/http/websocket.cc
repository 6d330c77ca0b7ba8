#include "net/http/websocket.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <list>
#include <mutex>
#include <unordered_set>

#include "base/limits.h"
#include "net/http/websocket_stream.h"
#include "sync/socket.h"

namespace varve::net {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace websocket = beast::websocket;

using LoopTimer =
    asio::basic_waitable_timer<std::chrono::steady_clock,
                               asio::wait_traits<std::chrono::steady_clock>, LoopExecutor>;

constexpr std::string_view kKeepalivePayload = "varve keepalive";
constexpr Millis kClosePatience = 2000;  // for the peer's answer to a close frame
// Reading pauses at this backlog, so a peer that asks and never reads cannot pile up answers.
constexpr std::size_t kMostBacklog = 16 * kMiB;
// A message's buffer grows with what has arrived, not with what its header announces.
constexpr std::size_t kFirstReadBytes = 256;
constexpr std::size_t kLargestReadBytes = kMiB;
// With less kept unsent in the kernel, a stalled peer costs little and a slow one shows progress.
constexpr int kMostUnsentBytes = 128 << 10;

struct OutgoingFrame {
  enum class Kind : std::uint8_t { kMessage, kPing, kClose };

  Kind kind = Kind::kMessage;
  std::uint16_t code = 0;
  std::string bytes;
};

// The session's end of a WebSocket: what it has asked for, until the loop collects that.
class SocketOrders final : public sync::Socket {
 public:
  struct Orders {
    std::list<OutgoingFrame> frames;
    std::optional<std::size_t> read;
    bool report_drain = false;
    bool closing = false;
  };

  // `wake` has the loop call collect(). It is not called after end().
  explicit SocketOrders(std::function<void()> wake) : wake_(std::move(wake)) {}

  void send(std::string message) override {
    order([&] {
      backlog_ += message.size();
      orders_.frames.push_back({.bytes = std::move(message)});
    });
  }

  void ping(std::string payload) override {
    payload.resize(std::min(payload.size(), websocket::ping_data::static_capacity));
    order([&] { orders_.frames.push_back({OutgoingFrame::Kind::kPing, 0, std::move(payload)}); });
  }

  void close(std::uint16_t code, std::string reason) override {
    // A peer ignores the code too unless the reason is short, and UTF-8 wherever it was cut.
    reason.resize(std::min(reason.size(), websocket::reason_string::static_capacity));
    std::ranges::replace_if(reason, [](unsigned char c) { return c >= 0x80; }, '?');
    order([&] {
      orders_.frames.push_back({OutgoingFrame::Kind::kClose, code, std::move(reason)});
      orders_.closing = true;
      open_ = false;
    });
  }

  [[nodiscard]] std::size_t backlog() const override { return backlog_; }

  void report_drain() override {
    order([&] { orders_.report_drain = true; });
  }

  void read(std::size_t most_bytes) override {
    order([&] { orders_.read = most_bytes; });
  }

  Orders collect() {
    const std::scoped_lock lock(mutex_);
    woken_ = false;
    return std::exchange(orders_, {});
  }

  void sent(std::size_t bytes) { backlog_ -= bytes; }

  void end() {
    const std::scoped_lock lock(mutex_);
    open_ = false;
    orders_ = {};
    wake_ = nullptr;
  }

 private:
  template <typename Note>
  void order(const Note& note) {
    const std::scoped_lock lock(mutex_);
    if (!open_) return;
    note();
    if (!std::exchange(woken_, true)) wake_();
  }

  std::mutex mutex_;
  std::function<void()> wake_;
  Orders orders_;
  bool open_ = true;
  bool woken_ = false;
  std::atomic<std::size_t> backlog_ = 0;
};

class WebSocket;

struct WebSocketHome {
  asio::io_context& loop;
  Millis keepalive;
  std::function<void(int)> hang_up;
  // The only owner. Handlers hold weak pointers, since Beast may park one for ever.
  std::unordered_set<std::shared_ptr<WebSocket>> sockets;
};

class WebSocket final : public std::enable_shared_from_this<WebSocket> {
 public:
  explicit WebSocket(WebSocketHome& home)
      : home_(home), stream_(home.loop.get_executor()), timer_(home.loop.get_executor()) {}

  ~WebSocket() {
    if (orders_) orders_->end();
  }

  void open(HttpConnection connection, const HttpRequest& request, const Upgrade& upgrade) {
    stream_.next_layer().tls = std::move(connection.tls);
    if (!shake_hands(connection.socket, request, upgrade.subprotocol)) return finish();
    orders_ = std::make_shared<SocketOrders>([&loop = home_.loop, weak = weak_from_this()] {
      asio::post(loop, [weak] {
        if (const auto self = weak.lock()) self->collect();
      });
    });
    events_ = upgrade.accept(orders_);
    check_in(check_interval());
  }

  void close(std::uint16_t code, std::string reason) {
    if (finished_) return;
    closing_ = true;
    orders_->close(code, std::move(reason));
  }

 private:
  // One type for every completion, so that Beast's operations are compiled once.
  struct Then {
    std::weak_ptr<WebSocket> weak;
    void (WebSocket::*step)(std::size_t bytes);

    void operator()(beast::error_code error, std::size_t bytes = 0) const {
      const auto self = weak.lock();
      if (!self || self->finished_) return;
      if (!error) return (*self.*step)(bytes);
      // A close of ours ends the read, and goes on without it.
      if (step != &WebSocket::have_read || !self->close_begun_) self->finish();
    }
  };

  bool shake_hands(int connection, const HttpRequest& request, const std::string& subprotocol) {
    setsockopt(connection, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kMostUnsentBytes,
               sizeof kMostUnsentBytes);
    beast::error_code error;
    WatchedSocket& socket = stream_.next_layer();
    // Asio needs the address family only for calls that are not made here.
    std::ignore = socket.assign(asio::ip::tcp::v4(), connection, error);
    if (error) {
      ::close(connection);
      return false;
    }
    // The answer fits the send buffer, unless the peer has left earlier answers unread.
    std::ignore = socket.non_blocking(true, error);
    if (error) return false;

    beast::http::request<beast::http::empty_body> head(beast::http::verb::get, "/", 11);
    for (const char* name :
         {"host", "connection", "upgrade", "sec-websocket-key", "sec-websocket-version"}) {
      if (!request.header(name).empty()) head.set(name, request.header(name));
    }
    stream_.set_option(websocket::stream_base::decorator([subprotocol](auto& response) {
      response.set(beast::http::field::server, "Varve");
      response.set(beast::http::field::sec_websocket_protocol, subprotocol);
    }));
    stream_.accept(head, error);
    stream_.binary(true);
    stream_.auto_fragment(false);
    stream_.control_callback([this](websocket::frame_type kind, beast::string_view payload) {
      const std::string_view text = payload;
      if (kind == websocket::frame_type::pong && text != kKeepalivePayload && !closing_) {
        events_->ponged(std::string(text));
      }
    });
    return !error;
  }

  void collect() {
    if (finished_) return;
    SocketOrders::Orders orders = orders_->collect();
    frames_.splice(frames_.end(), orders.frames);
    owes_drain_ |= orders.report_drain;
    closing_ |= orders.closing;
    if (orders.read) {
      stream_.read_message_max(std::max<std::size_t>(*orders.read, 1));  // 0 would be no limit
      wants_message_ = true;
    }
    advance();
  }

  void advance() {
    if (!writing_ && !frames_.empty()) write();
    if (closing_) return;
    if (wants_message_ && !reading_ && orders_->backlog() < kMostBacklog) read();
    if (owes_drain_ && orders_->backlog() == 0) {
      owes_drain_ = false;
      events_->drained();
    }
  }

  void write() {
    writing_ = true;
    writing_since_ = system_clock().elapsed();
    const OutgoingFrame& frame = frames_.front();
    const Then then{weak_from_this(), &WebSocket::have_written};
    switch (frame.kind) {
      case OutgoingFrame::Kind::kMessage:
        return stream_.async_write(asio::buffer(frame.bytes), then);
      case OutgoingFrame::Kind::kPing:
        return stream_.async_ping({frame.bytes.data(), frame.bytes.size()}, then);
      case OutgoingFrame::Kind::kClose:
        close_begun_ = true;
        events_.reset();
        check_in(kClosePatience);
        return stream_.async_close({static_cast<websocket::close_code>(frame.code), frame.bytes},
                                   then);
    }
  }

  void have_written(std::size_t /*bytes*/) {
    if (close_begun_) return finish();
    const OutgoingFrame& frame = frames_.front();
    if (frame.kind == OutgoingFrame::Kind::kMessage) orders_->sent(frame.bytes.size());
    frames_.pop_front();
    writing_ = false;
    advance();
  }

  void read() {
    reading_ = true;
    stream_.next_layer().read_at = system_clock().elapsed();
    if (filled_ == message_.size()) {
      message_.resize(filled_ + std::clamp(filled_, kFirstReadBytes, kLargestReadBytes));
    }
    stream_.async_read_some(asio::buffer(message_) + filled_,
                            Then{weak_from_this(), &WebSocket::have_read});
  }

  void have_read(std::size_t bytes) {
    reading_ = false;
    if (closing_) return;
    if (stream_.got_text()) return close(1003, "only binary messages are accepted");
    filled_ += bytes;
    if (!stream_.is_message_done()) return read();
    message_.resize(std::exchange(filled_, 0));
    wants_message_ = false;
    events_->received(std::exchange(message_, {}));
  }

  [[nodiscard]] Millis check_interval() const { return std::max<Millis>(home_.keepalive / 4, 1); }

  void check_in(Millis delay) {
    timer_.expires_after(std::chrono::milliseconds(delay));
    timer_.async_wait([weak = weak_from_this()](beast::error_code error) {
      const auto self = weak.lock();
      if (self && !error && !self->finished_) self->check();
    });
  }

  void check() {
    if (close_begun_) {
      // An earlier wait may have ended just as the timer was set again.
      if (timer_.expiry() <= std::chrono::steady_clock::now()) finish();
      return;
    }
    const Millis now = system_clock().elapsed();
    const Millis patience = 3 * home_.keepalive;
    const WatchedSocket& socket = stream_.next_layer();
    const Millis moved_at = std::max(socket.wrote_at, writing_since_);
    if (writing_ && now - moved_at >= patience) return finish();
    // A pong cannot come while the ping waits its turn, nor be seen while nothing is read.
    if (!reading_ || (writing_ && was_writing_)) excused_at_ = now;
    was_writing_ = writing_;
    const Millis heard_at = std::max(socket.read_at, excused_at_);
    if (now - heard_at >= patience) return finish();
    if (now - std::max(heard_at, pinged_at_) >= home_.keepalive) {
      pinged_at_ = now;
      orders_->ping(std::string(kKeepalivePayload));
    }
    check_in(check_interval());
  }

  void finish() {
    finished_ = true;
    closing_ = true;
    if (orders_) orders_->end();
    events_.reset();
    if (const auto tls = std::move(stream_.next_layer().tls)) tls->end();
    beast::error_code error;
    if (const int released = stream_.next_layer().release(error); !error) home_.hang_up(released);
    // Writes that have completed may still be queued, and they refer to the socket.
    asio::post(home_.loop,
               [&home = home_, weak = weak_from_this()] { home.sockets.erase(weak.lock()); });
  }

  WebSocketHome& home_;
  websocket::stream<WatchedSocket, false> stream_;
  LoopTimer timer_;
  std::shared_ptr<SocketOrders> orders_;
  std::unique_ptr<sync::SocketEvents> events_;  // there until `closing_`, at least

  std::list<OutgoingFrame> frames_;  // the first is being written, if any is
  std::string message_;
  std::size_t filled_ = 0;

  Millis writing_since_ = 0;
  Millis excused_at_ = 0;
  Millis pinged_at_ = 0;
  bool wants_message_ = false;
  bool owes_drain_ = false;
  bool reading_ = false;
  bool writing_ = false;
  bool was_writing_ = false;  // at the last check
  bool closing_ = false;      // the session hears nothing more
  bool close_begun_ = false;
  bool finished_ = false;
};

class LoopWebSockets final : public WebSockets {
 public:
  explicit LoopWebSockets(WebSocketHome home) : home_(std::move(home)) {}

  void open(HttpConnection connection, const HttpRequest& request,
            const Upgrade& upgrade) override {
    const auto socket = std::make_shared<WebSocket>(home_);
    home_.sockets.insert(socket);
    socket->open(std::move(connection), request, upgrade);
  }

  void close_all() override {
    for (const auto& socket : home_.sockets) socket->close(1001, "the server is shutting down");
  }

  [[nodiscard]] std::size_t size() const override { return home_.sockets.size(); }

 private:
  WebSocketHome home_;
};

}  // namespace

std::unique_ptr<WebSockets> WebSockets::on(asio::io_context& loop, Millis keepalive,
                                           std::function<void(int)> hang_up) {
  return std::make_unique<LoopWebSockets>(WebSocketHome{loop, keepalive, std::move(hang_up)});
}

}  // namespace varve::net
