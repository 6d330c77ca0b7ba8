#include "net/grpc/channel.h"

#include <grpcpp/generic/generic_stub.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>

#include "net/grpc/buffers.h"
#include "net/grpc/client_parts.h"
#include "net/grpc/tls_client.h"
#include "service/follow.h"

namespace varve::net {
namespace {

// A Cancellation wakes nobody, so waits look at it this often. They also count time in these steps
// and not by the clock, so that a client that was itself stopped does not blame the server.
constexpr Millis kStep = 50;
constexpr Millis kConnectTimeout = 5000;
constexpr Millis kQuietBeforeProbe = 250;
constexpr Millis kPatienceWithSuspect = 500;
constexpr int kStepsToCancel = 4;

auto one_step_on() { return std::chrono::system_clock::now() + std::chrono::milliseconds(kStep); }

// The connection to an address, replaced once it has failed.
class Line {
 public:
  Line(std::string address, std::optional<TlsTrust> tls)
      : address_(std::move(address)), tls_(std::move(tls)) {}

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] const std::optional<TlsTrust>& tls() const { return tls_; }

  std::shared_ptr<grpc::Channel> get() {
    const std::scoped_lock lock(mutex_);
    if (channel_) return channel_;
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    channel_ = direct_channel(address_, tls_, arguments);
    return channel_;
  }

  void discard(const std::shared_ptr<grpc::Channel>& failed) {
    const std::scoped_lock lock(mutex_);
    if (channel_ == failed) channel_.reset();
  }

 private:
  const std::string address_;
  const std::optional<TlsTrust> tls_;
  std::mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
};

struct Probe {
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer response;
  grpc::Status status;
};

// All that gRPC may touch until a call's operations have completed.
struct Exchange {
  ~Exchange() {
    while (!idle()) step();
    queue.Shutdown();
  }

  [[nodiscard]] bool idle() const {
    return !writing.pending && !reading.pending && !finishing.pending && !probing.pending;
  }

  // Whether an operation completed.
  bool step() { return complete_one(queue, kStep); }

  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  grpc::ByteBuffer response;
  grpc::Status status;
  std::unique_ptr<Probe> probe;
  QueuedOperation writing;
  QueuedOperation reading;
  QueuedOperation finishing;
  QueuedOperation probing;
};

// Runs its own completion queue on the caller's thread.
class QueuedCall final : public ClientCall {
 public:
  QueuedCall(std::shared_ptr<Line> line, std::shared_ptr<grpc::Channel> channel,
             const std::string& path, const std::string& token, const Cancellation& stop,
             Vigil vigil)
      : line_(std::move(line)),
        channel_(std::move(channel)),
        stop_(stop),
        vigil_(std::move(vigil)) {
    Exchange& e = *exchange_;
    show_token(e.context, token);
    e.stream = grpc::GenericStub(channel_).PrepareCall(&e.context, path, &e.queue);
    e.stream->StartCall(e.writing.begin());
  }

  ~QueuedCall() override {
    Exchange& e = *exchange_;
    if (!finished_) e.context.TryCancel();
    if (e.probing.pending) e.probe->context.TryCancel();
    for (int i = 0; i < kStepsToCancel && !e.idle();) i += e.step() ? 0 : 1;
    // Even cancelled, a write to a full socket lasts until the socket takes it or fails.
    if (!e.idle()) std::thread([stuck = std::move(exchange_)] {}).detach();
  }

  void write(const std::string& request, bool last) override {
    Exchange& e = *exchange_;
    if (!wait(e.writing) || !e.writing.ok) return;
    grpc::WriteOptions options;
    if (last) options.set_last_message();
    e.stream->Write(to_buffer(request), options, e.writing.begin());
  }

  Result<std::optional<std::string>> read() override {
    VARVE_TRY(service::check_cancellation(stop_));
    Exchange& e = *exchange_;
    e.stream->Read(&e.response, e.reading.begin());
    if (wait(e.reading)) {
      if (e.reading.ok) return take_bytes(e.response);
      e.stream->Finish(&e.status, e.finishing.begin());
      finished_ = wait(e.finishing);
    }
    if (finished_ && e.status.ok()) return std::nullopt;
    VARVE_TRY(service::check_cancellation(stop_));
    if (!finished_) return fail(Code::kInDoubt, "the server stopped answering", line_->address());
    return std::unexpected(error_of_call(e.context, e.status, line_->address()));
  }

 private:
  // False if it gave up.
  bool wait(const QueuedOperation& operation) {
    Exchange& e = *exchange_;
    Millis quiet = 0;
    while (operation.pending && !lost_ && !stop_.cancelled()) {
      quiet = e.step() ? 0 : quiet + kStep;
      if (quiet >= kQuietBeforeProbe && !e.probing.pending) probe();
      lost_ =
          quiet >= kQuietBeforeProbe + vigil_.patience ||
          (quiet >= kQuietBeforeProbe + kPatienceWithSuspect && vigil_.suspect && vigil_.suspect());
      if (lost_) line_->discard(channel_);
    }
    return !operation.pending;
  }

  // gRPC's own keepalive would end the calls of a client that is merely slow to read.
  void probe() {
    Exchange& e = *exchange_;
    e.probe = std::make_unique<Probe>();
    Probe& p = *e.probe;
    p.reader = grpc::GenericStub(channel_).PrepareUnaryCall(
        &p.context, "/grpc.health.v1.Health/Check", to_buffer({}), &e.queue);
    p.reader->StartCall();
    p.reader->Finish(&p.response, &p.status, e.probing.begin());
  }

  std::shared_ptr<Line> line_;
  std::shared_ptr<grpc::Channel> channel_;
  const Cancellation& stop_;
  Vigil vigil_;
  std::unique_ptr<Exchange> exchange_ = std::make_unique<Exchange>();
  bool finished_ = false;
  bool lost_ = false;
};

class RedialingChannel final : public Channel {
 public:
  RedialingChannel(std::string address, Credentials credentials)
      : line_(std::make_shared<Line>(std::move(address), std::move(credentials.tls))),
        token_(std::move(credentials.token)) {}

  Status connect(const Cancellation& stop, const Vigil& vigil) override {
    VARVE_TRY(dial(stop, vigil));
    return {};
  }

  using Channel::call;
  Result<std::unique_ptr<ClientCall>> call(const std::string& path, const Cancellation& stop,
                                           const Vigil& vigil) override {
    VARVE_TRY(check_sendable_token(token_));
    VARVE_ASSIGN(auto channel, dial(stop, vigil));
    return std::make_unique<QueuedCall>(line_, std::move(channel), path, token_, stop, vigil);
  }

 private:
  Result<std::shared_ptr<grpc::Channel>> dial(const Cancellation& stop, const Vigil& vigil) {
    std::shared_ptr<grpc::Channel> channel = line_->get();
    notice_closures();
    bool refused = false;
    for (Millis waited = 0; waited < std::min(kConnectTimeout, vigil.patience);) {
      const grpc_connectivity_state state = channel->GetState(true);
      if (state == GRPC_CHANNEL_READY) return channel;
      refused = state == GRPC_CHANNEL_TRANSIENT_FAILURE;
      if (refused || state == GRPC_CHANNEL_SHUTDOWN) break;
      if (stop.cancelled() || (vigil.suspect && vigil.suspect())) break;
      if (!channel->WaitForStateChange(state, one_step_on())) waited += kStep;
    }
    line_->discard(channel);
    if (refused) VARVE_TRY(check_tls_fits(line_->address(), line_->tls(), stop));
    VARVE_TRY(service::check_cancellation(stop));
    return no_server_at(line_->address());
  }

  // Nothing polls an idle channel, so gRPC first gets a turn to notice that the server has gone.
  static void notice_closures() {
    grpc::CompletionQueue queue;
    void* tag = nullptr;
    bool ok = false;
    queue.AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC));
  }

  const std::shared_ptr<Line> line_;
  const std::string token_;
};

}  // namespace

std::unique_ptr<Channel> open_channel(std::string address, Credentials credentials) {
  return std::make_unique<RedialingChannel>(std::move(address), std::move(credentials));
}

Status check_sendable_token(const std::string& token) {
  if (std::ranges::all_of(token, [](char c) { return c >= ' ' && c <= '~'; })) return {};
  return fail(Code::kInvalid, "the token has a character that is not printable ASCII", {},
              "check it for a line break");
}

std::unexpected<Error> no_server_at(const std::string& addresses) {
  return fail(Code::kUnavailable, "no server answers at " + addresses, {},
              "start one with `varve serve`, or check the address");
}

}  // namespace varve::net
