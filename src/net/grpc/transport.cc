#include "net/grpc/transport.h"

#include <fmt/format.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <climits>

#include "base/parse_number.h"
#include "net/grpc/calls.h"
#include "net/grpc/libraries.h"

namespace varve::net {
namespace {

using std::chrono::milliseconds;

constexpr int kStreamsPerConnection = 4096;
// gRPC's buffers for messages still arriving may take this many times the largest message.
constexpr std::size_t kLargestMessagesBuffered = 32;
constexpr int kLeastPingInterval = 1000;  // ms
// At shutdown: for calls to end by themselves, and then for clients to hang up.
constexpr milliseconds kCallGrace{2000};
constexpr milliseconds kConnectionGrace{20};

Result<std::string> host_of(const std::string& listen) {
  const std::size_t colon = listen.rfind(':');
  std::string host = listen.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  // gRPC would take "unix:80" for a socket file named 80.
  const bool plain = !host.empty() && !host.contains(':') && !host.starts_with("unix");
  if (colon != std::string::npos && (plain || bracketed) &&
      parse_number<std::uint16_t>(std::string_view(listen).substr(colon + 1))) {
    return host;
  }
  return fail(Code::kInvalid, fmt::format("\"{}\" is not an address to listen on", listen), {},
              "write it as HOST:PORT, such as 127.0.0.1:4334");
}

void set_bounds(grpc::ServerBuilder& builder, const TransportOptions& options) {
  builder.SetMaxReceiveMessageSize(
      static_cast<int>(std::min<std::size_t>(options.max_message_bytes, INT_MAX)));
  grpc::ResourceQuota quota;
  builder.SetResourceQuota(quota.Resize(kLargestMessagesBuffered * options.max_message_bytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kStreamsPerConnection);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kLeastPingInterval);
}

// gRPC's own least version of TLS is 1.2.
std::shared_ptr<grpc::ServerCredentials> listener_credentials(
    const std::optional<TlsIdentity>& identity) {
  if (!identity) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back({identity->key, identity->certificates});
  return grpc::SslServerCredentials(tls);
}

class Transport final : public GrpcServer {
 public:
  Transport(Methods methods, const TransportOptions& options)
      : dispatcher_(std::move(methods), options) {}

  ~Transport() override {
    if (!server_) return;
    dispatcher_.traffic().stop(kCallGrace);
    server_->Shutdown(std::chrono::system_clock::now() + kConnectionGrace);
    dispatcher_.traffic().wait_until_empty();
  }

  Status start(const std::string& listen, const TransportOptions& options) {
    VARVE_ASSIGN(const std::string host, host_of(listen));
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(listen, listener_credentials(options.identity), &port);
    // Otherwise a second server would share the port, and get half of the connections.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    set_bounds(builder, options);
    builder.RegisterService(&dispatcher_);
    builder.RegisterAsyncGenericService(&dispatcher_.unknown_methods());
    const unsigned loops = std::clamp(std::thread::hardware_concurrency() / 2, 1U, 8U);
    for (unsigned i = 0; i < loops; ++i) {
      loops_.push_back(std::make_unique<Loop>(builder.AddCompletionQueue()));
    }
    server_ = builder.BuildAndStart();
    if (!server_) {
      return fail(Code::kUnavailable,
                  "cannot listen there: the port is in use, or the host is not this machine",
                  listen, "stop the other program, or choose another address");
    }
    address_ = fmt::format("{}:{}", host, port);
    for (const auto& loop : loops_) {
      dispatcher_.accept_on(*loop);
      loop->start();
    }
    return {};
  }

  [[nodiscard]] std::string address() const override { return address_; }
  Traffic* traffic() override { return &dispatcher_.traffic(); }

 private:
  Dispatcher dispatcher_;
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::unique_ptr<Loop>> loops_;
  std::string address_;
};

}  // namespace

Result<std::unique_ptr<GrpcServer>> serve_methods(Methods methods, const std::string& listen,
                                                  const TransportOptions& options) {
  configure_libraries();
  auto transport = std::make_unique<Transport>(std::move(methods), options);
  VARVE_TRY(transport->start(listen, options));
  return transport;
}

}  // namespace varve::net
