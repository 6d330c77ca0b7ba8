#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "base/limits.h"
#include "net/grpc/buffers.h"
#include "net/grpc/calls.h"
#include "net/grpc/errors.h"
#include "net/grpc/metering.h"

// What the Dispatcher's kinds of call are built on.
namespace varve::net {

// Decoding more than this would hold up the other calls of a loop.
inline constexpr std::size_t kMaxInlineBytes = 16 * kKiB;
// What one call may queue for its client before its handler waits.
inline constexpr std::size_t kOutboxBytes = 256 * kKiB;
inline constexpr std::size_t kBytesPerQueuedMessage = 64;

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

}  // namespace varve::net
