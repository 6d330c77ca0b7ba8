#include "net/http/server.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <system_error>

#include "base/limits.h"
#include "net/http/acceptor.h"
#include "net/http/server_caller.h"
#include "net/http/websocket.h"

namespace varve::net {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using std::chrono::milliseconds;

constexpr Millis kHangUpLinger = 1000;
constexpr Millis kShutdownPatience = 2000;
constexpr milliseconds kBetweenWatches{100};
constexpr std::size_t kMostQueuedRequests = 1024;
constexpr std::size_t kMostPartialRequestBytes = 64 * kMiB;
// Each time this much of a body has come, the patience starts afresh.
constexpr std::size_t kBodyProgressBytes = 256 * kKiB;
constexpr char kFirstByteOfTls = 0x16;

Error too_busy(const std::string& why) {
  return {Code::kBusy, "the server is busy: " + why, {}, "try again later"};
}

Error body_too_large(std::size_t most) {
  return {Code::kLimit, fmt::format("the request's body is larger than {} bytes", most)};
}

class HttpServer final : public TcpServer {
 public:
  HttpServer(TcpListener listener, HttpReception reception, HttpOptions options)
      : reception_(std::move(reception)),
        options_(std::move(options)),
        most_endless_(std::min(options_.endless, spare_descriptors() / 4)),
        most_open_(std::min(options_.connections + options_.websockets,
                            spare_descriptors() - most_endless_)),
        most_websockets_(std::min(options_.websockets,
                                  most_open_ - std::min(options_.connections, most_open_ / 4))),
        acceptor_(loop_, std::move(listener), options_.allowed,
                  [this](int connection) { admit(connection); }),
        websockets_(WebSockets::on(loop_, options_.keepalive, [this](int connection) {
          if (const auto caller = adopt(connection)) hang_up(*caller);
        })) {
    thread_ = std::thread([this] { loop_.run(); });
  }

  ~HttpServer() override {
    loop_.stop();
    thread_.join();
    stopping_ = true;
    acceptor_.stop();
    for (const auto& caller : HttpCaller::List(waiting_)) {
      if (!caller->errand && !caller->discard_until) forget(*caller);
    }
    for (const auto& caller : endless_) caller->exchange.request.stop->cancel();
    websockets_->close_all();
    loop_.restart();
    run_for(options_.drain, [this] { return errands_ > 0; });

    while (!queued_.empty()) forget(*queued_.front());
    for (const auto& caller : HttpCaller::List(waiting_)) {
      if (caller->errand) forget(*caller);
    }
    for (const HttpCaller::List* list : {&answered_, &endless_}) {
      for (const auto& caller : *list) {
        caller->exchange.request.stop->cancel();
        shutdown(caller->connection.socket, SHUT_RDWR);
      }
    }
    run_for(kShutdownPatience, [this] { return websockets_->size() + waiting_.size() > 0; });
  }

 private:
  void run_for(Millis time, const std::function<bool()>& has_work) {
    const auto until = std::chrono::steady_clock::now() + milliseconds(time);
    const auto kept_running = asio::make_work_guard(loop_);
    while (has_work() && loop_.run_one_until(until) > 0) {
    }
  }

  void admit(int connection) {
    if (waiting_.size() + queued_.size() + answered_.size() + websockets_->size() >= most_open_) {
      if (waiting_.empty()) {
        close(connection);
        return acceptor_.warn(std::to_string(most_open_) + " are open already");
      }
      forget(*waiting_.front());
    }
    if (const auto caller = adopt(connection)) {
      wait_for(*caller, options_.patience);
      greet(*caller);
    }
  }

  std::shared_ptr<HttpCaller> adopt(int connection) {
    auto caller = std::make_shared<HttpCaller>(loop_);
    if (error_code error; caller->socket.assign(connection, error)) {
      close(connection);
      return nullptr;
    }
    caller->connection.socket = connection;
    caller->list = &waiting_;
    caller->place = waiting_.insert(waiting_.end(), caller);
    return caller;
  }

  void move_to(HttpCaller::List& list, HttpCaller& caller) {
    list.splice(list.end(), *caller.list, caller.place);
    caller.list = &list;
    count_partial(caller, 0);
  }

  void count_partial(HttpCaller& caller, std::size_t bytes) {
    partial_bytes_ += bytes - std::exchange(caller.partial_bytes, bytes);
  }

  void end_errand(HttpCaller& caller) {
    if (!caller.errand) return;
    --errands_;
    body_bytes_ -= std::exchange(caller.body_share, 0);
    caller.errand.reset();
    caller.exchange = {};
    caller.progress = 0;
  }

  // Closes it, once no function is at work on it.
  void forget(HttpCaller& caller) {
    if (caller.list == nullptr) return;
    count_partial(caller, 0);
    end_errand(caller);
    const auto last_owner = *caller.place;
    std::exchange(caller.list, nullptr)->erase(caller.place);
  }

  void wait_for(HttpCaller& caller, Millis patience) {
    move_to(waiting_, caller);
    caller.deadline.expires_after(milliseconds(patience));
    caller.deadline.async_wait([this, weak = std::weak_ptr(*caller.place)](error_code) {
      const auto late = weak.lock();
      if (late && late->list == &waiting_ &&
          late->deadline.expiry() <= std::chrono::steady_clock::now()) {
        forget(*late);
      }
    });
  }

  void await_socket(HttpCaller& caller, Moved::Stop need = Moved::Stop::kNeedsInput) {
    caller.socket.async_wait(need == Moved::Stop::kNeedsRoom
                                 ? asio::posix::stream_descriptor::wait_write
                                 : asio::posix::stream_descriptor::wait_read,
                             [this, weak = std::weak_ptr(*caller.place)](error_code) {
                               const auto ready = weak.lock();
                               if (!ready) return;
                               if (ready->discard_until) return discard_input(*ready);
                               ready->greeted ? receive(*ready) : greet(*ready);
                             });
  }

  // The first byte tells whether the client speaks TLS.
  void greet(HttpCaller& caller) {
    char first = 0;
    const ssize_t size = recv(caller.connection.socket, &first, 1, MSG_PEEK);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return await_socket(caller);
    if (size <= 0) return forget(caller);
    if ((first == kFirstByteOfTls) != (options_.tls != nullptr)) {
      const char* why = options_.tls ? "this port speaks TLS; use https:// or wss://"
                                     : "this port has no TLS; use http:// or ws://";
      acceptor_.warn(why);
      return refuse(caller, HttpResponse::text(400, why));
    }
    if (options_.tls) {
      caller.connection.tls = options_.tls->accept(caller.connection.socket);
      if (!caller.connection.tls) return forget(caller);
    }
    caller.greeted = true;
    receive(caller);
  }

  void receive(HttpCaller& caller) {
    const Moved got = caller.connection.read(received_);
    if (got.stop == Moved::Stop::kEnded) return hang_up(caller);
    if (got.bytes == 0) return await_socket(caller, got.stop);
    caller.reader.take({received_.data(), got.bytes});
    caller.errand ? read_body(caller) : read_head(caller);
  }

  void await_more(HttpCaller& caller) {
    const std::size_t held = caller.reader.held();
    if (held >= caller.progress + kBodyProgressBytes) {
      caller.progress = held;
      wait_for(caller, options_.patience);
    }
    count_partial(caller, caller.body_share > 0 ? 0 : held);
    await_socket(caller);
    while (partial_bytes_ > kMostPartialRequestBytes) forget(*waiting_.front());
  }

  void read_head(HttpCaller& caller) {
    auto head = caller.reader.read_head();
    if (!head) {
      const unsigned status = head.error().code == Code::kLimit ? 431 : 400;
      return refuse(caller, HttpResponse::text(status, head.error().message()));
    }
    if (!head->has_value()) return await_more(caller);
    Exchange& exchange = caller.exchange = std::move(**head);
    caller.errand = reception_(exchange.request);
    ++errands_;
    const std::optional<std::size_t> most = caller.errand->body_bytes();
    if (exchange.body_size == 0U) return read_body(caller);
    if (!most) {
      exchange.keep_alive = false;
      return enqueue(caller);
    }
    if (exchange.body_size > most) return refuse(caller, body_too_large(*most));
    if (!make_room_for_body(caller, exchange.body_size.value_or(0))) return;
    caller.reader.limit_body(*most);
    if (exchange.awaits_continue &&
        !caller.connection.write_all("HTTP/1.1 100 Continue\r\n\r\n", 0)) {
      return forget(caller);
    }
    read_body(caller);
  }

  // Or else refuses the request.
  bool make_room_for_body(HttpCaller& caller, std::size_t size) {
    if (size <= std::max(kSmallBodyBytes, caller.body_share)) return true;
    body_bytes_ += size - std::exchange(caller.body_share, size);
    if (body_bytes_ <= options_.body_memory) return true;
    refuse(caller, too_busy("other requests' bodies fill its memory for them"));
    return false;
  }

  void read_body(HttpCaller& caller) {
    auto body = caller.reader.read_body();
    if (!body) {
      const bool large = body.error().code == Code::kLimit;
      return refuse(caller, large ? body_too_large(*caller.errand->body_bytes()) : body.error());
    }
    if (!caller.exchange.body_size &&
        !make_room_for_body(caller, body->has_value() ? (*body)->size() : caller.reader.held())) {
      return;
    }
    if (!body->has_value()) return await_more(caller);
    caller.exchange.request.body = std::move(**body);
    if (caller.exchange.wants_websocket) {
      if (const auto* upgrade = caller.errand->upgrade()) return open_websocket(caller, *upgrade);
      caller.exchange.keep_alive = false;
    }
    enqueue(caller);
  }

  void open_websocket(HttpCaller& caller, const UpgradeHandler& handler) {
    const auto upgrade = handler(caller.exchange.request);
    if (!upgrade) return refuse(caller, upgrade.error());
    if (stopping_) return refuse(caller, HttpResponse::text(503, "shutting down"));
    if (caller.reader.held() > 0) {
      return refuse(caller, HttpResponse::text(400, "frames must wait for the handshake's answer"));
    }
    if (websockets_->size() >= most_websockets_) {
      const std::string why = std::to_string(most_websockets_) + " WebSockets are open already";
      acceptor_.warn(why + (most_websockets_ < options_.websockets ? "; raise `ulimit -n`" : ""));
      return refuse(caller, HttpResponse::text(503, why + "; try again later"));
    }
    caller.errand->answered(101);
    const HttpRequest request = std::move(caller.exchange.request);
    forget(caller);
    std::ignore = caller.socket.release();  // the connection has its number
    websockets_->open(std::move(caller.connection), request, *upgrade);
  }

  void enqueue(HttpCaller& caller) {
    if (caller.errand->is_prompt()) {
      move_to(answered_, caller);
      return answer(caller, 0);  // if so little does not fit, the peer is not reading
    }
    if (queued_.size() >= kMostQueuedRequests) {
      return refuse(caller, too_busy("too many requests are waiting"));
    }
    move_to(queued_, caller);
    answer_queued();
  }

  void answer_queued() {
    while (!queued_.empty() && answered_.size() < options_.threads) {
      HttpCaller& caller = *queued_.front();
      move_to(answered_, caller);
      try {
        caller.answerer = std::jthread([this, &caller] { answer(caller, options_.patience); });
      } catch (const std::system_error& error) {
        acceptor_.warn(error.what());
        forget(caller);
      }
    }
    if (!watching_) watch_for_departures();
  }

  // Tells handlers whose clients have gone. The loop cannot wait for that on a socket which may
  // hold the next request.
  void watch_for_departures() {
    watching_ = !answered_.empty() || !endless_.empty();
    if (!watching_) return;
    watch_.expires_after(kBetweenWatches);
    watch_.async_wait([this](error_code) {
      HttpCaller::cancel_departed(answered_);
      HttpCaller::cancel_departed(endless_);
      watch_for_departures();
    });
  }

  // On a thread of its own, unless the errand is prompt.
  void answer(HttpCaller& caller, Millis patience) {
    Exchange& exchange = caller.exchange;
    HttpResponse response = caller.errand->answer(exchange.request);
    if (response.endless && ++endless_count_ > most_endless_) {
      --endless_count_;
      response = caller.errand->refuse(
          exchange.request, too_busy(fmt::format("{} streams are open already", most_endless_)));
    }
    if (response.endless) asio::post(loop_, [this, &caller] { count_apart(caller); });
    if (stopping_) exchange.keep_alive = false;
    const bool goes_on = caller.respond(std::move(response), patience);
    asio::post(loop_, [this, &caller, goes_on] { resume(caller, goes_on); });
  }

  void count_apart(HttpCaller& caller) {
    move_to(endless_, caller);
    if (stopping_) caller.exchange.request.stop->cancel();
    answer_queued();
  }

  void resume(HttpCaller& caller, bool goes_on) {
    const auto held = *caller.place;
    if (caller.answerer.joinable()) caller.answerer.join();
    if (caller.list == &endless_) --endless_count_;
    end_errand(caller);
    if (goes_on && !stopping_) {
      wait_for(caller, options_.patience);
      read_head(caller);
    } else {
      hang_up(caller);
    }
    answer_queued();
  }

  void refuse(HttpCaller& caller, Error error) {
    refuse(caller, caller.errand->refuse(caller.exchange.request, std::move(error)));
  }

  void refuse(HttpCaller& caller, const HttpResponse& response) {
    caller.exchange.keep_alive = false;
    // If so little does not fit, the peer is not reading.
    caller.respond(response, 0);
    hang_up(caller);
  }

  // Closing with unread input resets the connection, and the peer may lose our last words.
  void hang_up(HttpCaller& caller) {
    end_errand(caller);
    // Many clients send all of a body before they look for its refusal.
    caller.discard_until =
        system_clock().elapsed() + (caller.reader.held() > 0 ? options_.patience : 0);
    caller.reader.clear();
    if (const auto tls = std::move(caller.connection.tls)) tls->end();
    shutdown(caller.connection.socket, SHUT_WR);
    wait_for(caller, kHangUpLinger);
    await_socket(caller);
  }

  void discard_input(HttpCaller& caller) {
    if (caller.connection.read(received_).stop == Moved::Stop::kEnded) return forget(caller);
    if (system_clock().elapsed() < *caller.discard_until) wait_for(caller, kHangUpLinger);
    await_socket(caller);
  }

  const HttpReception reception_;
  const HttpOptions options_;
  const std::size_t most_endless_;
  const std::size_t most_open_;
  const std::size_t most_websockets_;
  std::atomic<std::size_t> endless_count_ = 0;
  std::atomic<bool> stopping_ = false;

  // The rest belongs to the thread that runs the loop.
  asio::io_context loop_{1};
  HttpAcceptor acceptor_;
  asio::steady_timer watch_{loop_};
  std::unique_ptr<WebSockets> websockets_;
  HttpCaller::List waiting_;  // for a request or for the peer's end, longest first
  HttpCaller::List queued_;   // for a thread
  HttpCaller::List answered_;
  HttpCaller::List endless_;
  std::size_t errands_ = 0;
  std::size_t partial_bytes_ = 0;
  std::size_t body_bytes_ = 0;
  std::array<char, kTlsRecordBytes> received_{};
  bool watching_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<TcpServer> serve_http_errands(TcpListener listener, HttpReception reception,
                                              HttpOptions options) {
  return std::make_unique<HttpServer>(std::move(listener), std::move(reception),
                                      std::move(options));
}

}  // namespace varve::net
