#include "net/grpc/calls.h"

#include <grpcpp/support/async_unary_call.h>

#include <condition_variable>

#include "net/grpc/call_bases.h"
#include "service/follow.h"

namespace varve::net {
namespace {

constexpr std::size_t kRequestThreads = 64;
constexpr std::size_t kWaitingRequests = 4096;
constexpr std::size_t kFeedThreads = 1024;
constexpr std::size_t kChangeThreads = 1024;
// All unanswered requests together may take this many times the largest message.
constexpr std::size_t kLargestRequestsInHand = 8;
// A call that finds no acceptor ready takes a slower path through gRPC.
constexpr int kPromptAcceptors = 64;

struct UnknownCall {
  explicit UnknownCall(Traffic& traffic) : ticket(traffic) {}

  Traffic::Ticket ticket;
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
};

}  // namespace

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
    accept_pipelined(method, loop);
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
