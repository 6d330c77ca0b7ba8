#include "net/grpc/calls.h"

#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>

#include <atomic>
#include <condition_variable>
#include <deque>

#include "base/limits.h"
#include "net/grpc/buffers.h"
#include "net/grpc/errors.h"
#include "net/grpc/metering.h"
#include "service/follow.h"

namespace varve::net {
namespace {

constexpr std::size_t kRequestThreads = 64;
constexpr std::size_t kWaitingRequests = 4096;
constexpr std::size_t kFeedThreads = 1024;
constexpr std::size_t kChangeThreads = 1024;
// All unanswered requests together may take this many times the largest message.
constexpr std::size_t kLargestRequestsInHand = 8;
// Decoding more than this would hold up the other calls of a loop.
constexpr std::size_t kMaxInlineBytes = 16 * kKiB;
// What one call may queue for its client before its handler waits.
constexpr std::size_t kOutboxBytes = 256 * kKiB;
constexpr std::size_t kBytesPerQueuedMessage = 64;
// A pipelined stream is not read while this much of it is unanswered.
constexpr std::size_t kWindowItems = 4096;
constexpr std::size_t kWindowBytes = 4 * kMiB;
constexpr std::size_t kAwaitedBetweenLooks = 8;
// A call that finds no acceptor ready takes a slower path through gRPC.
constexpr int kPromptAcceptors = 64;

struct UnknownCall {
  explicit UnknownCall(Traffic& traffic) : ticket(traffic) {}

  Traffic::Ticket ticket;
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
};

}  // namespace

// What every kind of call begins with. Pending operations and running handlers own the call.
class Dispatcher::Arrival {
 protected:
  Arrival(Dispatcher& dispatcher, int index, Loop& loop)
      : dispatcher_(dispatcher), index_(index), loop_(loop), ticket_(dispatcher.traffic_) {}

  [[nodiscard]] const Method& method() const { return dispatcher_.methods_[index_]; }

  // Before the call costs a thread, or its request is parsed.
  Status identify() {
    const auto& metadata = context_.client_metadata();
    const auto header = metadata.find("authorization");
    std::string_view authorization;
    if (header != metadata.end()) authorization = {header->second.data(), header->second.size()};
    VARVE_ASSIGN(caller_, method().gate->identify(authorization));
    return {};
  }

  grpc::Status failure(const Error& error) {
    context_.AddTrailingMetadata(kErrorTrailer, to_trailer(error));
    return {status_code(error.code), status_message(error)};
  }

  Dispatcher& dispatcher_;
  const int index_;
  Loop& loop_;
  Traffic::Ticket ticket_;  // before gRPC's parts, so that shutdown waits for them
  grpc::ServerContext context_;
  grpc::ByteBuffer request_;
  service::Caller caller_;
  CallMeter meter_;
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
    meter_.begin();
    dispatcher_.accept(index_, loop_);
    if (Status started = start(); !started) finish(std::unexpected(std::move(started).error()));
  }

  Status start() {
    VARVE_TRY(identify());
    const std::size_t size = request_.Length();
    VARVE_TRY(ticket_.admit(size));
    if (size > kMaxInlineBytes) {
      return dispatcher_.decoders_.run([self = shared_from_this()] { self->run(); });
    }
    run();
    return {};
  }

  void run() {
    const auto reply = [self = shared_from_this()](Render render) {
      self->loop_.post([self, render = std::move(render)]() mutable { self->conclude(render()); });
    };
    const auto& handle = std::get<Prompt>(method().handler);
    if (!method().detour) return handle(take_bytes(request_), caller_, reply);
    kept_ = take_bytes(request_);
    handle(kept_, caller_, reply);
  }

  void conclude(const Result<std::string>& response) {
    if (response || response.error().code != Code::kNoLeader || !method().detour)
      return finish(response);
    Status started = dispatcher_.changes_.run([self = shared_from_this()] {
      self->loop_.post([self, second = self->method().detour(self->kept_, self->caller_)] {
        self->finish(second);
      });
    });
    if (!started) finish(std::unexpected(std::move(started).error()));
  }

  void finish(const Result<std::string>& response) {
    meter_.end(method(), response);
    Continuation* const release = then([self = shared_from_this()](bool) {});
    if (response) {
      responder_.Finish(to_buffer(*response), grpc::Status::OK, release);
    } else {
      responder_.FinishWithError(failure(response.error()), release);
    }
  }

  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context_};
  std::string kept_;  // the request, for a detour
};

// A call with an outbox, which the loop empties as the client reads. Threads: any.
class Dispatcher::StreamingCall : protected Arrival,
                                  public std::enable_shared_from_this<StreamingCall> {
 public:
  StreamingCall(Dispatcher& dispatcher, int index, Loop& loop) : Arrival(dispatcher, index, loop) {}
  virtual ~StreamingCall() = default;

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

 protected:
  // These two run on the loop. The second says that a read has ended, the outbox has emptied or
  // the call was interrupted.
  virtual Status start() = 0;
  virtual void progressed() = 0;

  // Into request_, which stays empty if there are no more.
  void begin_read() {
    reading_ = true;
    stream_.Read(&request_, then([self = shared_from_this()](bool) {
      self->reading_ = false;
      self->progressed();
    }));
  }

  void enqueue(std::string message) {
    const std::scoped_lock lock(mutex_);
    if (broken_) return;
    queued_bytes_ += message.size() + kBytesPerQueuedMessage;
    outbox_.push_back(std::move(message));
    pump();
  }

  void finish(Status status) {
    if (!status && status.error().code == Code::kCancelled) {
      if (dispatcher_.traffic_.stopping()) status = shutting_down();
      if (Status admitted = is_admitted(); !admitted) status = std::move(admitted);
    }
    meter_.end(method(), status);
    const std::scoped_lock lock(mutex_);
    outcome_ = std::move(status);
    pump();
  }

  [[nodiscard]] bool has_room() const { return queued_bytes_ < kOutboxBytes; }

  Cancellation stop_;
  std::atomic<bool> reading_ = false;
  std::optional<std::string> last_;  // set before finish

 private:
  void arrive() {
    meter_.begin();
    dispatcher_.accept(index_, loop_);
    Status started = admit();
    if (started) started = start();
    if (started) return dispatcher_.patrol_.add([call = weak_from_this()] { return visit(call); });
    refused_ = true;
    finish(std::move(started));
  }

  Status admit() {
    VARVE_TRY(identify());
    // The call may be half destroyed when shutdown gets to it.
    const auto on_shutdown = [&loop = loop_, call = weak_from_this()] {
      loop.post([call] {
        if (const auto self = call.lock()) self->interrupt();
      });
    };
    return ticket_.admit(request_.Length(), on_shutdown, is_open_ended(method()));
  }

  [[nodiscard]] Status is_admitted() const {
    return method().gate->check(caller_, service::Operation::kLook);
  }

  // Returns whether the call goes on.
  static bool visit(const std::weak_ptr<StreamingCall>& call) {
    const auto self = call.lock();
    if (!self) return false;
    if (self->is_admitted()) return true;
    self->loop_.post([self] { self->interrupt(); });
    return false;
  }

  void interrupt() {
    stop_.cancel();
    if (!refused_) progressed();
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
  }

  void on_written(bool ok) {
    {
      const std::scoped_lock lock(mutex_);
      writing_ = false;
      broken_ = broken_ || !ok;
      if (broken_) outbox_.clear();
      pump();
    }
    if (!ok) return interrupt();
    if (queued_bytes_ == 0) progressed();
  }

  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context_};
  bool refused_ = false;  // so never started
  std::atomic<std::size_t> queued_bytes_ = 0;

  std::mutex mutex_;
  std::deque<std::string> outbox_;
  std::optional<Status> outcome_;
  bool writing_ = false;  // stays set once the status is sent
  bool has_written_ = false;
  bool broken_ = false;
};

// Gives a handler a thread, and lets it wait for the loop.
class Dispatcher::ThreadedCall final : public StreamingCall, Call {
 public:
  using StreamingCall::StreamingCall;

 private:
  Status start() override {
    Workers& workers = dispatcher_.workers(handler().lane);
    return workers.run([this, self = shared_from_this()] { finish(handler().handle(*this)); });
  }

  void progressed() override {
    const std::scoped_lock lock(waiting_);
    woken_.notify_one();
  }

  [[nodiscard]] const service::Caller& caller() const override { return caller_; }
  [[nodiscard]] const Cancellation& stop() const override { return stop_; }

  Result<std::optional<std::string>> read() override {
    if (method().streams_requests && !stop_.cancelled()) begin_read();
    std::unique_lock lock(waiting_);
    woken_.wait(lock, [this] { return !reading_ || stop_.cancelled(); });
    lock.unlock();
    VARVE_TRY(service::check_cancellation(stop_));
    if (!request_.Valid()) return std::nullopt;
    return take_bytes(request_);
  }

  void send(std::string message) override { enqueue(std::move(message)); }

  Status wait_for_room() override {
    std::unique_lock lock(waiting_);
    const auto ready = [this] { return has_room() || stop_.cancelled(); };
    if (handler().lane == Lane::kFeeds || handler().lane == Lane::kLongRequests) {
      woken_.wait(lock, ready);
    } else if (!woken_.wait_for(lock, std::chrono::milliseconds(dispatcher_.max_stall_), ready)) {
      return fail(Code::kTimeout, "the client stopped reading the answer", {},
                  "read it sooner, or raise --max-query-time");
    }
    return service::check_cancellation(stop_);
  }

  void send_last(std::string message) override { last_ = std::move(message); }

  [[nodiscard]] const Threaded& handler() const { return std::get<Threaded>(method().handler); }

  std::mutex waiting_;
  std::condition_variable woken_;
};

// Runs a Session on the loop. Whatever ends the stream, what it has taken is answered first.
class Dispatcher::PipelinedCall final : public StreamingCall {
 public:
  using StreamingCall::StreamingCall;

 private:
  using Taken = Result<std::optional<std::size_t>>;

  // A request's place in the order of responses.
  struct Slot {
    explicit Slot(Traffic& traffic) : ticket(traffic) {}

    Traffic::Ticket ticket;
    std::size_t bytes = 0;
    std::size_t items = 0;  // zero until the session has taken it
    Render render;
  };

  Status start() override {
    session_ = std::get<Pipelined>(method().handler)(
        caller_,
        [&workers = dispatcher_.changes_](Task task) { return workers.run(std::move(task)); });
    begin_read();
    return {};
  }

  void progressed() override {
    send_answers();
    if (!ending_ && stop_.cancelled()) ending_ = service::check_cancellation(stop_);
    if (ending_) {
      if (slots_.empty() && !std::exchange(finished_, true)) finish(*ending_);
    } else if (state_ == State::kReading && !reading_) {
      receive();
    } else if (state_ == State::kDeferred && slots_.empty()) {
      offer();
    } else if (state_ == State::kPaused && has_room() && may_read_ahead()) {
      state_ = State::kReading;
      begin_read();
    }
  }

  // gRPC sends a packet for each read that has to wait. Once a client has awaited many answers
  // in a row, that is put off until after each, but for a look now and then at whether it still
  // does.
  [[nodiscard]] bool may_read_ahead() const {
    if (slots_.empty()) return true;
    if (awaited_ > kAwaitedBetweenLooks && awaited_ % kAwaitedBetweenLooks != 0) return false;
    return items_ < kWindowItems && bytes_ < kWindowBytes;
  }

  void send_answers() {
    for (; !slots_.empty() && slots_.front().render && slots_.front().items > 0;
         slots_.pop_front()) {
      Slot& oldest = slots_.front();
      items_ -= oldest.items;
      bytes_ -= oldest.bytes;
      // A gap would make later responses seem to answer other requests.
      Result<std::string> response = oldest.render();
      VARVE_CHECK(response.has_value());
      enqueue(*std::move(response));
      answered_ = true;
    }
  }

  void receive() {
    if (!request_.Valid()) {
      ending_ = Status();
      return progressed();
    }
    held_ = take_bytes(request_);
    awaited_ = slots_.empty() && answered_ && held_.size() <= kMaxInlineBytes ? awaited_ + 1 : 0;
    offer();
  }

  void offer() {
    state_ = State::kOffering;
    const bool idle = slots_.empty();
    Slot& slot = slots_.emplace_back(dispatcher_.traffic_);
    slot.bytes = held_.size();
    Status started = slot.ticket.admit(slot.bytes);
    if (started && slot.bytes <= kMaxInlineBytes) return on_taken(take(slot, idle));
    if (started) {
      started = dispatcher_.decoders_.run([this, self = shared_from_this(), &slot, idle] {
        loop_.post([this, self, taken = take(slot, idle)] { on_taken(taken); });
      });
    }
    if (!started) on_taken(std::unexpected(std::move(started).error()));
  }

  Taken take(Slot& slot, bool idle) {
    return session_->take(held_, idle, [this, self = shared_from_this(), &slot](Render render) {
      loop_.post([this, self, &slot, render = std::move(render)]() mutable {
        slot.render = std::move(render);
        progressed();
      });
    });
  }

  void on_taken(const Taken& taken) {
    if (taken && *taken) {
      Slot& slot = slots_.back();
      slot.items = std::max<std::size_t>(**taken, 1);
      items_ += slot.items;
      bytes_ += slot.bytes;
      std::string().swap(held_);
      state_ = State::kPaused;
    } else {
      slots_.pop_back();
      state_ = State::kDeferred;
      if (!taken) ending_ = std::unexpected(taken.error());
    }
    progressed();
  }

  // What becomes of the newest request.
  enum class State : std::uint8_t { kReading, kOffering, kDeferred, kPaused };

  std::unique_ptr<Session> session_;
  State state_ = State::kReading;
  std::string held_;
  std::deque<Slot> slots_;
  std::size_t items_ = 0;
  std::size_t bytes_ = 0;
  bool answered_ = false;
  std::size_t awaited_ = 0;  // small requests in a row that came after all earlier answers
  std::optional<Status> ending_;
  bool finished_ = false;
};

Dispatcher::Dispatcher(Methods methods, const TransportOptions& options)
    : methods_(std::move(methods)),
      max_stall_(options.max_stall),
      traffic_(kLargestRequestsInHand * options.max_message_bytes),
      requests_("requests in hand", kRequestThreads, kWaitingRequests),
      feeds_("subscriptions and other waiting calls", kFeedThreads, 0),
      changes_("changes waiting for the leader", kChangeThreads, kWaitingRequests),
      forwarded_("changes from other servers", kChangeThreads, kWaitingRequests),
      decoders_("large requests to decode", std::max(std::thread::hardware_concurrency(), 2U),
                kWaitingRequests) {
  using grpc::internal::RpcMethod;
  // As generated stubs register theirs. The type only tells gRPC whether to fetch one request.
  for (const Method& method : methods_) {
    VARVE_CHECK(method.gate != nullptr);  // it has been through guard()
    const auto type = method.streams_requests ? RpcMethod::BIDI_STREAMING : RpcMethod::NORMAL_RPC;
    AddMethod(new grpc::internal::RpcServiceMethod(method.path.c_str(), type, nullptr));
  }
}

void Dispatcher::accept_on(Loop& loop) {
  for (int method = 0; std::cmp_less(method, methods_.size()); ++method) {
    const bool prompt = std::holds_alternative<Prompt>(methods_[method].handler);
    for (int i = 0; i < (prompt ? kPromptAcceptors : 1); ++i) accept(method, loop);
  }
  accept_unknown(loop);
}

void Dispatcher::accept(int method, Loop& loop) {
  const Handler& handler = methods_[method].handler;
  if (std::holds_alternative<Prompt>(handler)) {
    std::make_shared<PromptCall>(*this, method, loop)->await();
  } else if (std::holds_alternative<Threaded>(handler)) {
    std::make_shared<ThreadedCall>(*this, method, loop)->await();
  } else {
    std::make_shared<PipelinedCall>(*this, method, loop)->await();
  }
}

Workers& Dispatcher::workers(Lane lane) {
  if (lane == Lane::kChanges) return changes_;
  if (lane == Lane::kForwarded) return forwarded_;
  return lane == Lane::kRequests ? requests_ : feeds_;
}

void Dispatcher::accept_unknown(Loop& loop) {
  const auto call = std::make_shared<UnknownCall>(traffic_);
  const auto refuse = [this, &loop, call](bool arrived) {
    if (!arrived) return;
    accept_unknown(loop);
    const Error error{Code::kUnsupported, "Varve has no method " + call->context.method()};
    call->stream.Finish({grpc::UNIMPLEMENTED, fit_for_wire(error).message()},
                        then([call](bool) {}));
  };
  unknown_methods_.RequestCall(&call->context, &call->stream, loop.queue(), loop.queue(),
                               then(refuse));
}

}  // namespace varve::net
