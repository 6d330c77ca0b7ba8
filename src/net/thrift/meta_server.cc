#include "net/thrift/meta_server.h"

#include <atomic>
#include <utility>

#include "base/clock.h"
#include "base/ip_address.h"
#include "base/logging.h"
#include "base/tcp.h"
#include "net/thrift/frame.h"
#include "net/thrift/meta_calls.h"

namespace varve::net::thrift {
namespace {

constexpr TcpServer::Limits kMetaLimits{.connections = 256, .patience = 30'000};
constexpr Millis kBetweenComplaints = 10'000;

Result<std::vector<IpRange>> parse_allowed(const MetaOptions& options) {
  std::vector<IpRange> ranges;
  for (const std::string& text : options.allow) {
    const Result<IpRange> range = IpRange::parse(text);
    if (!range) {
      return fail(Code::kInvalid, range.error().cause, "--meta-allow", range.error().remedy);
    }
    ranges.push_back(*range);
  }
  return ranges;
}

class ListeningMeta final : public MetaServer {
 public:
  ListeningMeta(TcpListener listener, std::vector<IpRange> allowed, engine::Engine& engine,
                service::ServedDuplications& duplications)
      : address_(listener.address()),
        allowed_("--meta-allow", std::move(allowed)),
        engine_(engine),
        duplications_(duplications),
        server_(TcpServer::start(std::move(listener), kMetaLimits,
                                 [this](TcpStream stream) { attend(stream); })) {}

  [[nodiscard]] std::string address() const override { return address_; }

 private:
  void attend(TcpStream stream) {
    if (!allowed_.admits(stream.socket())) return;
    const Result<IpEndpoint> client = IpEndpoint::far_end(stream.socket());
    if (!client) return;
    const Error ending = converse(stream).error();
    if (ending.code == Code::kUnavailable) return;  // the client left
    const Millis now = system_clock().elapsed();
    if (now < quiet_until_) return;
    quiet_until_ = now + kBetweenComplaints;
    report(Severity::kWarning,
           "--meta closed the connection from " + client->text() + ": " + ending.message());
  }

  // Answers calls in order, until something fails.
  Status converse(TcpStream& stream) {
    VARVE_ASSIGN(const IpEndpoint node, IpEndpoint::near_end(stream.socket()));
    const Meta meta{engine_, duplications_, node};
    for (;;) {
      VARVE_ASSIGN(const std::string request, read_request(stream));
      VARVE_ASSIGN(const std::string reply, answer_meta_call(meta, request));
      VARVE_TRY(stream.write(reply));
    }
  }

  const std::string address_;
  const AllowList allowed_;
  engine::Engine& engine_;
  service::ServedDuplications& duplications_;
  std::atomic<Millis> quiet_until_ = 0;
  const std::unique_ptr<TcpServer> server_;  // last, so that its threads end before what they use
};

}  // namespace

Status check_meta_options(const MetaOptions& options, bool insecure) {
  VARVE_TRY(parse_allowed(options));
  if (options.listen.empty()) {
    if (options.allow.empty()) return {};
    return fail(Code::kInvalid, "there is no listener to guard", "--meta-allow",
                "add --meta HOST:PORT, or leave it out");
  }
  if (insecure || !options.allow.empty()) return {};
  const Result<std::vector<Endpoint>> endpoints = resolve_address(options.listen);
  if (!endpoints) return fail(Code::kInvalid, endpoints.error().cause, "--meta");
  if (IpEndpoint::of(endpoints->front()).is_loopback()) return {};
  return fail(Code::kInvalid,
              "anyone who can reach " + options.listen + " could add and remove duplications",
              "--meta",
              "use a loopback address, list the clients with --meta-allow, or accept that with "
              "--insecure");
}

Result<std::unique_ptr<MetaServer>> start_meta_server(const MetaOptions& options,
                                                      const service::Host& host,
                                                      service::ServedDuplications& duplications) {
  VARVE_ASSIGN(std::vector<IpRange> allowed, parse_allowed(options));
  Result<TcpListener> listener = TcpListener::open(options.listen);
  if (!listener) {
    return fail(listener.error().code, listener.error().cause, "--meta", "give another address");
  }
  return std::make_unique<ListeningMeta>(*std::move(listener), std::move(allowed), host.engine,
                                         duplications);
}

}  // namespace varve::net::thrift
