#include "net/grpc/channel.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <chrono>
#include <mutex>

#include "net/grpc/buffers.h"
#include "net/grpc/errors.h"
#include "net/grpc/libraries.h"
#include "service/follow.h"

namespace varve::net {
namespace {

using std::chrono::milliseconds;
using std::chrono::system_clock;

// A Cancellation wakes nobody, so waits look at it this often.
constexpr milliseconds kPatience{50};
constexpr milliseconds kConnectTimeout{5000};

struct Connection {
  std::shared_ptr<grpc::Channel> channel;
  std::string address;
};

// Runs its own completion queue on the caller's thread.
class QueuedCall final : public ClientCall {
 public:
  QueuedCall(const Connection& connection, const std::string& path, const std::string& token,
             const Cancellation& stop)
      : address_(connection.address), stop_(stop) {
    if (!token.empty()) context_.AddMetadata("authorization", "Bearer " + token);
    stream_ = grpc::GenericStub(connection.channel).PrepareCall(&context_, path, &queue_);
    stream_->StartCall(begin(writing_));
  }

  ~QueuedCall() override {
    if (!finished_) context_.TryCancel();
    wait(writing_);
    if (!finished_) finish();
    queue_.Shutdown();
  }

  void write(const std::string& request, bool last) override {
    if (!wait(writing_)) return;
    grpc::WriteOptions options;
    if (last) options.set_last_message();
    stream_->Write(to_buffer(request), options, begin(writing_));
  }

  Result<std::optional<std::string>> read() override {
    VARVE_TRY(service::check_cancellation(stop_));
    grpc::ByteBuffer response;
    Operation reading;
    stream_->Read(&response, begin(reading));
    if (wait(reading)) return take_bytes(response);
    const grpc::Status status = finish();
    if (status.ok()) return std::nullopt;
    VARVE_TRY(service::check_cancellation(stop_));
    return std::unexpected(
        from_status(status.error_code(), status.error_message(), error_trailer(), address_));
  }

 private:
  struct Operation {
    bool pending = false;
    bool ok = false;
  };

  static void* begin(Operation& operation) {
    operation.pending = true;
    return &operation;
  }

  bool wait(const Operation& operation) {
    while (operation.pending) {
      if (stop_.cancelled()) context_.TryCancel();
      void* tag = nullptr;
      bool ok = false;
      const auto next = queue_.AsyncNext(&tag, &ok, system_clock::now() + kPatience);
      if (next == grpc::CompletionQueue::GOT_EVENT) *static_cast<Operation*>(tag) = {false, ok};
    }
    return operation.ok;
  }

  grpc::Status finish() {
    grpc::Status status;
    Operation finishing;
    stream_->Finish(&status, begin(finishing));
    wait(finishing);
    finished_ = true;
    return status;
  }

  [[nodiscard]] std::optional<std::string_view> error_trailer() const {
    const auto& trailers = context_.GetServerTrailingMetadata();
    const auto found = trailers.find(kErrorTrailer);
    if (found == trailers.end()) return std::nullopt;
    return std::string_view(found->second.data(), found->second.size());
  }

  std::string address_;
  const Cancellation& stop_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  Operation writing_;
  bool finished_ = false;
};

// Null if nothing answers there.
std::shared_ptr<grpc::Channel> dial(const std::string& address, const Cancellation& stop) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // A shared pool would remember an earlier failure, and make this attempt wait.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  auto channel =
      grpc::CreateCustomChannel("dns:///" + address, grpc::InsecureChannelCredentials(), arguments);
  const auto deadline = std::chrono::steady_clock::now() + kConnectTimeout;
  while (!stop.cancelled() && std::chrono::steady_clock::now() < deadline) {
    const grpc_connectivity_state state = channel->GetState(true);
    if (state == GRPC_CHANNEL_READY) return channel;
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE || state == GRPC_CHANNEL_SHUTDOWN) break;
    channel->WaitForStateChange(state, system_clock::now() + kPatience);
  }
  return nullptr;
}

class FailoverChannel final : public Channel {
 public:
  FailoverChannel(std::vector<std::string> addresses, std::string token)
      : addresses_(std::move(addresses)), token_(std::move(token)) {}

  Result<std::unique_ptr<ClientCall>> call(const std::string& path,
                                           const Cancellation& stop) override {
    if (!std::ranges::all_of(token_, [](char c) { return c >= ' ' && c <= '~'; })) {
      return fail(Code::kInvalid, "the token has a character that is not printable ASCII", {},
                  "check it for a line break");
    }
    VARVE_ASSIGN(const Connection connection, connect(stop));
    return std::make_unique<QueuedCall>(connection, path, token_, stop);
  }

 private:
  Result<Connection> connect(const Cancellation& stop) {
    const std::scoped_lock lock(mutex_);
    if (present_.channel && still_connected(*present_.channel)) return present_;
    for (const std::string& address : addresses_) {
      present_ = {dial(address, stop), address};
      if (present_.channel) return present_;
    }
    VARVE_TRY(service::check_cancellation(stop));
    return fail(Code::kUnavailable,
                fmt::format("no server answers at {}", fmt::join(addresses_, ", ")), {},
                "start one with `varve serve`, or check the address");
  }

  // Nothing polls an idle channel, so gRPC first gets a turn to notice that the server has gone.
  static bool still_connected(grpc::Channel& channel) {
    grpc::CompletionQueue queue;
    void* tag = nullptr;
    bool ok = false;
    queue.AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC));
    return channel.GetState(false) == GRPC_CHANNEL_READY;
  }

  const std::vector<std::string> addresses_;
  const std::string token_;
  std::mutex mutex_;
  Connection present_;
};

}  // namespace

std::unique_ptr<Channel> open_channel(std::vector<std::string> addresses, std::string token) {
  configure_libraries();
  return std::make_unique<FailoverChannel>(std::move(addresses), std::move(token));
}

}  // namespace varve::net
