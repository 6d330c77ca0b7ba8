#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/create_channel.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "net/grpc/errors.h"
#include "net/grpc/libraries.h"
#include "net/grpc/tls_client.h"

// What the kinds of client call share. It has gRPC's headers, so only .cc files include it.
namespace varve::net {

// A channel with a connection of its own, straight to HOST:PORT, that repeats nothing by itself.
inline std::shared_ptr<grpc::Channel> direct_channel(const std::string& address,
                                                     const std::optional<TlsTrust>& tls,
                                                     grpc::ChannelArguments arguments) {
  configure_libraries();
  // A shared pool would remember an earlier failure, and make this attempt wait.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  return grpc::CreateCustomChannel("dns:///" + address, channel_credentials(tls), arguments);
}

// The token must have passed check_sendable_token.
inline void show_token(grpc::ClientContext& context, const std::string& token) {
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
}

// Why a call that has finished failed; see from_status.
inline Error error_of_call(const grpc::ClientContext& context, const grpc::Status& status,
                           const std::string& address) {
  const auto& trailers = context.GetServerTrailingMetadata();
  std::optional<std::string_view> trailer;
  if (const auto found = trailers.find(kErrorTrailer); found != trailers.end()) {
    trailer = std::string_view(found->second.data(), found->second.size());
  }
  return from_status(status.error_code(), status.error_message(), trailer, address);
}

// A tag for a completion queue that its caller's thread runs.
struct QueuedOperation {
  bool pending = false;
  bool ok = false;

  void* begin() {
    pending = true;
    return this;
  }
};

// Whether one of the queue's QueuedOperations completed within `wait`.
inline bool complete_one(grpc::CompletionQueue& queue, Millis wait) {
  void* tag = nullptr;
  bool ok = false;
  const auto deadline = std::chrono::system_clock::now() + std::chrono::milliseconds(wait);
  if (queue.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return false;
  *static_cast<QueuedOperation*>(tag) = {false, ok};
  return true;
}

}  // namespace varve::net
