#include "net/grpc/calls.h"

#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>

#include <condition_variable>
#include <deque>

#include "base/limits.h"
#include "net/grpc/buffers.h"
#include "net/grpc/errors.h"

namespace varve::net {
namespace {

constexpr std::size_t kRequestThreads = 64;
constexpr std::size_t kWaitingRequests = 4096;
constexpr std::size_t kStreamThreads = 1024;
// All unanswered requests together may take this many times the largest message.
constexpr std::size_t kLargestRequestsInHand = 8;
// Decoding more than this would hold up the other calls of a loop.
constexpr std::size_t kMaxInlineBytes = 16 * kKiB;
// What one call may queue for its client before its handler waits.
constexpr std::size_t kOutboxBytes = 256 * kKiB;
constexpr std::size_t kBytesPerQueuedMessage = 64;
// A call that finds no acceptor ready takes a slower path through gRPC.
constexpr int kPromptAcceptors = 64;

}  // namespace

// What both kinds of call begin with. Pending operations and running handlers own the call.
class Dispatcher::Arrival {
 protected:
  Arrival(Dispatcher& dispatcher, int index, Loop& loop)
      : dispatcher_(dispatcher), index_(index), loop_(loop), ticket_(dispatcher.traffic_) {}

  [[nodiscard]] const Method& method() const { return dispatcher_.methods_[index_]; }

  grpc::Status failure(const Error& error) {
    context_.AddTrailingMetadata(kErrorTrailer, to_trailer(error));
    return {status_code(error.code), fit_for_wire(error).message()};
  }

  Dispatcher& dispatcher_;
  const int index_;
  Loop& loop_;
  Traffic::Ticket ticket_;  // before gRPC's parts, so that shutdown waits for them
  grpc::ServerContext context_;
  grpc::ByteBuffer request_;
};

// Two events in all: the request with its payload, and the response with its status.
class Dispatcher::PromptCall : Arrival, public std::enable_shared_from_this<PromptCall> {
 public:
  PromptCall(Dispatcher& dispatcher, int index, Loop& loop) : Arrival(dispatcher, index, loop) {}

  void await() {
    dispatcher_.RequestAsyncUnary(index_, &context_, &request_, &responder_, loop_.queue(),
                                  loop_.queue(), then([self = shared_from_this()](bool ok) {
                                    if (ok) self->arrive();
                                  }));
  }

 private:
  void arrive() {
    dispatcher_.accept(index_, loop_);
    if (Status started = start(); !started) finish(std::unexpected(std::move(started).error()));
  }

  Status start() {
    const std::size_t size = request_.Length();
    VARVE_TRY(ticket_.admit(size));
    if (size > kMaxInlineBytes) {
      return dispatcher_.workers(Lane::kWrites).run([self = shared_from_this()] { self->run(); });
    }
    run();
    return {};
  }

  void run() {
    const auto reply = [self = shared_from_this()](Render render) {
      self->loop_.post([self, render = std::move(render)]() mutable { self->finish(render()); });
    };
    std::get<Prompt>(method().handler)(take_bytes(request_), reply);
  }

  void finish(const Result<std::string>& response) {
    Continuation* const release = then([self = shared_from_this()](bool) {});
    if (response) {
      responder_.Finish(to_buffer(*response), grpc::Status::OK, release);
    } else {
      responder_.FinishWithError(failure(response.error()), release);
    }
  }

  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context_};
};

// The handler's thread fills the outbox, and the loop empties it as the client reads.
class Dispatcher::ThreadedCall final : Arrival,
                                       public Call,
                                       public std::enable_shared_from_this<ThreadedCall> {
 public:
  ThreadedCall(Dispatcher& dispatcher, int index, Loop& loop) : Arrival(dispatcher, index, loop) {}

  void await() {
    Continuation* const ended = then([self = shared_from_this()](bool) { self->interrupt(); });
    context_.AsyncNotifyWhenDone(ended);
    Continuation* const arrived = then([self = shared_from_this(), ended](bool ok) {
      if (ok) return self->arrive();
      delete ended;  // gRPC never returns it for a call that did not begin
    });
    auto* const queue = loop_.queue();
    if (method().streams_requests) {
      dispatcher_.RequestAsyncBidiStreaming(index_, &context_, &stream_, queue, queue, arrived);
    } else {
      dispatcher_.RequestAsyncServerStreaming(index_, &context_, &request_, &stream_, queue, queue,
                                              arrived);
    }
  }

  [[nodiscard]] const Cancellation& stop() const override { return signal_->stop; }

  void wait_until_stopped() override {
    std::unique_lock lock(signal_->mutex);
    signal_->changed.wait(lock, [this] { return stop().cancelled(); });
  }

  Result<std::optional<std::string>> read() override {
    std::unique_lock lock(signal_->mutex);
    if (method().streams_requests && !stop().cancelled()) {
      reading_ = true;
      stream_.Read(&request_, then([self = shared_from_this()](bool) { self->on_read(); }));
      signal_->changed.wait(lock, [this] { return !reading_ || stop().cancelled(); });
    }
    VARVE_TRY(still_wanted());
    lock.unlock();
    if (!request_.Valid()) return std::nullopt;
    return take_bytes(request_);
  }

  void send(std::string message) override {
    const std::scoped_lock lock(signal_->mutex);
    if (broken_) return;
    queued_bytes_ += message.size() + kBytesPerQueuedMessage;
    outbox_.push_back(std::move(message));
    pump();
  }

  Status wait_for_room() override {
    std::unique_lock lock(signal_->mutex);
    const auto ready = [this] { return queued_bytes_ < kOutboxBytes || stop().cancelled(); };
    if (handler().lane != Lane::kRequests) signal_->changed.wait(lock, ready);
    const std::chrono::milliseconds max_stall(dispatcher_.max_stall_);
    if (signal_->changed.wait_for(lock, max_stall, ready)) return still_wanted();
    return fail(Code::kTimeout, "the client stopped reading the answer", {},
                "read it sooner, or raise --max-query-time");
  }

  void send_last(std::string message) override { last_ = std::move(message); }

  void post(Task task) override {
    loop_.post([self = shared_from_this(), task = std::move(task)]() mutable { task(); });
  }

 private:
  // Apart from the call, so that shutdown can use it while the call is being destroyed.
  struct Signal {
    std::mutex mutex;  // guards the call's state too
    std::condition_variable changed;
    Cancellation stop;

    void interrupt() {
      const std::scoped_lock lock(mutex);
      stop.cancel();
      changed.notify_all();
    }
  };

  [[nodiscard]] const Threaded& handler() const { return std::get<Threaded>(method().handler); }

  void interrupt() { signal_->interrupt(); }

  [[nodiscard]] Status still_wanted() const {
    if (stop().cancelled()) return fail(Code::kCancelled, "the call was cancelled");
    return {};
  }

  void arrive() {
    dispatcher_.accept(index_, loop_);
    if (Status started = start(); !started) finish(std::move(started));
  }

  Status start() {
    VARVE_TRY(ticket_.admit(request_.Length(), [signal = signal_] { signal->interrupt(); }));
    return dispatcher_.workers(handler().lane).run([self = shared_from_this()] {
      self->finish(self->handler().handle(*self));
    });
  }

  void finish(Status status) {
    if (!status && status.error().code == Code::kCancelled && dispatcher_.traffic_.stopping()) {
      status = shutting_down();
    }
    const std::scoped_lock lock(signal_->mutex);
    outcome_ = std::move(status);
    pump();
  }

  // Starts the next write, or the status after the last, unless one is under way.
  void pump() {
    if (writing_ || (outbox_.empty() && !outcome_)) return;
    writing_ = true;
    if (!outbox_.empty()) return write_next();
    Continuation* const release = then([self = shared_from_this()](bool) {});
    if (*outcome_ && last_ && !broken_) {
      stream_.WriteAndFinish(to_buffer(*last_), {}, grpc::Status::OK, release);
    } else {
      stream_.Finish(*outcome_ ? grpc::Status::OK : failure(outcome_->error()), release);
    }
  }

  void write_next() {
    const grpc::ByteBuffer message = to_buffer(outbox_.front());
    queued_bytes_ -= outbox_.front().size() + kBytesPerQueuedMessage;
    outbox_.pop_front();
    // Messages that follow each other share a packet. The first carries the headers, whose write
    // would never complete if it were held back.
    grpc::WriteOptions options;
    if (std::exchange(has_written_, true) && !outbox_.empty()) options.set_buffer_hint();
    stream_.Write(message, options,
                  then([self = shared_from_this()](bool ok) { self->on_written(ok); }));
    if (queued_bytes_ < kOutboxBytes / 2) signal_->changed.notify_all();
  }

  void on_written(bool ok) {
    if (!ok) interrupt();
    const std::scoped_lock lock(signal_->mutex);
    writing_ = false;
    if (!ok) {
      broken_ = true;
      outbox_.clear();
    }
    pump();
  }

  void on_read() {
    const std::scoped_lock lock(signal_->mutex);
    reading_ = false;
    signal_->changed.notify_all();
  }

  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context_};
  const std::shared_ptr<Signal> signal_ = std::make_shared<Signal>();
  std::deque<std::string> outbox_;
  std::size_t queued_bytes_ = 0;
  std::optional<std::string> last_;
  std::optional<Status> outcome_;  // once the handler has returned
  bool reading_ = false;
  bool writing_ = false;  // stays set once the status is sent
  bool has_written_ = false;
  bool broken_ = false;
};

Dispatcher::Dispatcher(Methods methods, const TransportOptions& options)
    : methods_(std::move(methods)),
      max_stall_(options.max_stall),
      traffic_(kLargestRequestsInHand * options.max_message_bytes),
      requests_("requests in hand", kRequestThreads, kWaitingRequests),
      feeds_("subscriptions and other waiting calls", kStreamThreads, 0),
      writes_("transaction streams", kStreamThreads, 0) {
  using grpc::internal::RpcMethod;
  // As generated stubs register theirs. The type only tells gRPC whether to fetch one request.
  for (const Method& method : methods_) {
    const auto type = method.streams_requests ? RpcMethod::BIDI_STREAMING : RpcMethod::NORMAL_RPC;
    AddMethod(new grpc::internal::RpcServiceMethod(method.path.c_str(), type, nullptr));
  }
}

void Dispatcher::accept_on(Loop& loop) {
  for (int method = 0; std::cmp_less(method, methods_.size()); ++method) {
    const bool prompt = std::holds_alternative<Prompt>(methods_[method].handler);
    for (int i = 0; i < (prompt ? kPromptAcceptors : 1); ++i) accept(method, loop);
  }
}

void Dispatcher::accept(int method, Loop& loop) {
  if (std::holds_alternative<Prompt>(methods_[method].handler)) {
    std::make_shared<PromptCall>(*this, method, loop)->await();
  } else {
    std::make_shared<ThreadedCall>(*this, method, loop)->await();
  }
}

Workers& Dispatcher::workers(Lane lane) {
  if (lane == Lane::kRequests) return requests_;
  return lane == Lane::kFeeds ? feeds_ : writes_;
}

}  // namespace varve::net
