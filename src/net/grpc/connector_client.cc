#include "net/grpc/connector_client.h"

#include <fmt/core.h>
#include <grpcpp/generic/generic_stub.h>

#include <utility>

#include "net/grpc/buffers.h"
#include "net/grpc/client_parts.h"
#include "sink/last_words.h"

namespace varve::net {
namespace {

std::shared_ptr<grpc::Channel> connector_channel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(static_cast<int>(sink::kMaxFrameBytes));
  return direct_channel(address, std::nullopt, arguments);
}

// Runs its own completion queue on the caller's thread, with a read always under way.
class ConnectorCall final : public sink::Connection {
 public:
  explicit ConnectorCall(const std::string& address)
      : address_(address),
        stream_(grpc::GenericStub(connector_channel(address))
                    .PrepareCall(&context_, "/materialize.Connector/Materialize", &queue_)) {
    stream_->StartCall(writing_.begin());
    stream_->Read(&response_, reading_.begin());
  }

  ~ConnectorCall() override {
    constexpr Millis kPatience = 1000;
    if (!finished_ && !writing_.pending && writing_.ok) {
      // The end of the requests is how a connector is asked to stop.
      stream_->WritesDone(writing_.begin());
      while (reading_.pending && complete_one(queue_, kPatience)) {
      }
    }
    if (reading_.pending || reading_.ok || writing_.pending) context_.TryCancel();
    finish();
    queue_.Shutdown();
  }

  Result<std::size_t> exchange(std::string_view out, std::string& in, Millis wait) override {
    if (!reading_.pending && !reading_.ok) return std::unexpected(ending());
    std::size_t sent = 0;
    if (!out.empty() && !writing_.pending && writing_.ok) {
      const std::size_t size = sink::frame_size(out).value_or(0);
      sent = sink::kFrameHeader + size;
      grpc::WriteOptions options;
      if (sent < out.size()) options.set_buffer_hint();
      stream_->Write(to_buffer(std::string(out.substr(sink::kFrameHeader, size))), options,
                     writing_.begin());
    }
    complete_one(queue_, sent > 0 ? 0 : wait);
    if (!reading_.pending && reading_.ok) {
      const std::string message = take_bytes(response_);
      sink::put_frame_header(in, message.size());
      in += message;
      stream_->Read(&response_, reading_.begin());
    }
    return sent;
  }

 private:
  // The call has ended or been cancelled, so none of this takes long.
  void finish() {
    constexpr Millis kSlice = 100;
    if (std::exchange(finished_, true)) return;
    while (reading_.pending) complete_one(queue_, kSlice);
    stream_->Finish(&status_, finishing_.begin());
    while (finishing_.pending || writing_.pending) complete_one(queue_, kSlice);
  }

  Error ending() {
    finish();
    sink::LastWords words;
    words.hear(status_.error_message());
    return words.error(
        fmt::format("at {} {}", address_, status_.ok() ? "ended the call" : "failed"));
  }

  std::string address_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer response_;
  grpc::Status status_;
  QueuedOperation reading_;
  QueuedOperation writing_;
  QueuedOperation finishing_;
  bool finished_ = false;
};

}  // namespace

Result<std::unique_ptr<sink::Connection>> call_connector(const std::string& address) {
  return std::make_unique<ConnectorCall>(address);
}

}  // namespace varve::net
