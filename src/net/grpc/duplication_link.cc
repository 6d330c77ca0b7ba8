#include "net/grpc/duplication_link.h"

#include <grpcpp/generic/generic_stub.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "net/grpc/buffers.h"
#include "net/grpc/channel.h"
#include "net/grpc/client_parts.h"
#include "net/grpc/tls_client.h"

namespace varve::net {
namespace {

// Pings find a server that is frozen or cut off, even while it works on one request for minutes.
constexpr int kLinkPingInterval = 2000;  // ms
constexpr int kLinkPingPatience = 8000;  // ms
constexpr std::size_t kMaxUnreadReceipts = 4096;
constexpr std::chrono::milliseconds kLinkCancelPatience{200};

std::shared_ptr<grpc::Channel> watchful_channel(const std::string& address,
                                                const std::optional<TlsTrust>& tls) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kLinkPingInterval);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kLinkPingPatience);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return direct_channel(address, tls, arguments);
}

// All that gRPC may touch until the call's operations have completed. Threads: any.
class DuplexCall {
 public:
  DuplexCall(std::string address, const Credentials& credentials, const std::string& path,
             std::function<void()> wake)
      : address_(std::move(address)),
        tls_(credentials.tls),
        channel_(watchful_channel(address_, tls_)),
        wake_(std::move(wake)) {
    show_token(context_, credentials.token);
    stream_ = grpc::GenericStub(channel_).PrepareCall(&context_, path, &queue_);
    stream_->StartCall(&writing_);
    stream_->Read(&response_, &response_);
  }

  // Returns when the call has ended.
  void pump() {
    void* tag = nullptr;
    bool ok = false;
    while (queue_.Next(&tag, &ok)) {
      // Outside the lock, because it may ask the server.
      const std::optional<Error> end = tag == &status_ ? std::optional(why_ended()) : std::nullopt;
      const std::lock_guard lock(mutex_);
      if (tag == &writing_) {
        writing_ = false;
        broken_ = broken_ || !ok;
        write_next();
      } else if (tag == &response_) {
        on_read(ok);
      } else {
        end_ = end;
        if (wake_) wake_();
      }
      if (end_ && !writing_) queue_.Shutdown();
    }
    const std::lock_guard lock(mutex_);
    drained_ = true;
    ended_.notify_one();
  }

  void send(std::string frame) {
    const std::lock_guard lock(mutex_);
    outbox_.push_back(std::move(frame));
    write_next();
  }

  Result<std::optional<std::string>> receive() {
    const std::lock_guard lock(mutex_);
    if (inbox_.empty()) {
      if (end_) return std::unexpected(*end_);
      return std::nullopt;
    }
    std::string receipt = std::move(inbox_.front());
    inbox_.pop_front();
    return receipt;
  }

  // Whether pump() has returned. Even cancelled, a write to a full socket lasts until the socket
  // takes it or fails.
  bool cancel() {
    stop_.cancel();
    context_.TryCancel();
    std::unique_lock lock(mutex_);
    wake_ = {};
    broken_ = true;
    outbox_.clear();
    return ended_.wait_for(lock, kLinkCancelPatience, [this] { return drained_; });
  }

 private:
  void write_next() {
    if (writing_ || broken_ || outbox_.empty()) return;
    writing_ = true;
    stream_->Write(to_buffer(outbox_.front()), &writing_);
    outbox_.pop_front();
  }

  void on_read(bool ok) {
    if (!ok) {
      broken_ = true;
      return stream_->Finish(&status_, &status_);
    }
    answered_ = true;
    inbox_.push_back(take_bytes(response_));
    // More than can have been asked for.
    if (inbox_.size() > kMaxUnreadReceipts) context_.TryCancel();
    stream_->Read(&response_, &response_);
    if (wake_) wake_();
  }

  [[nodiscard]] Error why_ended() const {
    Error error = error_of_call(context_, status_, address_);
    error.place = address_;
    if (error.code != Code::kInDoubt) return error;
    if (answered_) return {Code::kUnavailable, "the connection was lost", address_};
    const Status fit = check_tls_fits(address_, tls_, stop_);
    return fit ? no_server_at(address_).error() : fit.error();
  }

  const std::string address_;
  const std::optional<TlsTrust> tls_;
  const std::shared_ptr<grpc::Channel> channel_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer response_;
  grpc::Status status_;
  Cancellation stop_;

  std::mutex mutex_;
  std::condition_variable ended_;
  std::function<void()> wake_;
  std::deque<std::string> outbox_;
  std::deque<std::string> inbox_;
  std::optional<Error> end_;
  bool writing_ = true;  // the call's start counts as a write
  bool broken_ = false;
  bool answered_ = false;
  bool drained_ = false;
};

class DuplexLink final : public duplication::Link {
 public:
  explicit DuplexLink(std::shared_ptr<DuplexCall> call)
      : call_(std::move(call)), pump_([call = call_] { call->pump(); }) {}
  ~DuplexLink() override { call_->cancel() ? pump_.join() : pump_.detach(); }

  void send(std::string frame) override { call_->send(std::move(frame)); }
  Result<std::optional<std::string>> receive() override { return call_->receive(); }

 private:
  const std::shared_ptr<DuplexCall> call_;
  std::thread pump_;
};

class UnopenedLink final : public duplication::Link {
 public:
  explicit UnopenedLink(Error why) : why_(std::move(why)) {}

  void send(std::string /*frame*/) override {}
  Result<std::optional<std::string>> receive() override { return std::unexpected(why_); }

 private:
  const Error why_;
};

}  // namespace

std::unique_ptr<duplication::Link> open_duplex_link(const std::string& address,
                                                    const std::string& path,
                                                    std::function<void()> wake,
                                                    const Credentials& credentials) {
  if (const Status token = check_sendable_token(credentials.token); !token) {
    return std::make_unique<UnopenedLink>(token.error());
  }
  return std::make_unique<DuplexLink>(
      std::make_shared<DuplexCall>(address, credentials, path, std::move(wake)));
}

}  // namespace varve::net
