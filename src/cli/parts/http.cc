#include <algorithm>

#include "base/logging.h"
#include "cli/options/tls_options.h"
#include "cli/server/server_part.h"
#include "cli/text.h"
#include "cli/values.h"
#include "net/http/dispatch.h"
#include "net/http/tls.h"

namespace varve::cli {
namespace {

constexpr std::uint16_t kUsualHttpPort = 5133;
// The server has waited for requests in hand before it stops its parts. This is for their
// responses.
constexpr Millis kHttpDrain = 5000;
// How many of the largest bodies fit in memory at once, at least.
constexpr std::size_t kLargestBodiesHeld = 4;

class HttpPart final : public ServerPart {
 public:
  [[nodiscard]] std::string_view section() const override { return "HTTP"; }

  Parameters parameters() override {
    return {{"--http", "HOST:PORT",
             "For the API, the console and devices, or off (127.0.0.1:5133 beside port 4334, and "
             "else a free port)",
             [this](std::string_view text) {
               off_ = lower_case(text) == "off" || text == "false";
               return off_ ? Status() : into(address_, address_parser(kUsualHttpPort))(text);
             }},
            {"--http-host", "NAME", "Another name that clients call this server by",
             onto(site_.hosts, net::parse_web_host), Parameter::Use::kRepeated},
            {"--http-origin", "ORIGIN", "Let this site's pages call it: https://app.example.com",
             onto(site_.origins, net::parse_web_origin), Parameter::Use::kRepeated},
            {"--max-http-streams", "N", "Most feeds of events open at once (1024)",
             into(options_.endless, count_parser(100'000))}};
  }

  Status open(Serving& serving) override {
    serving_ = &serving;
    if (off_) return {};
    const bool usual = serving.listen.port == Address().port;
    const Address address =
        address_.value_or(Address{.port = usual ? kUsualHttpPort : std::uint16_t{0}});
    site_.on_loopback = address.is_loopback();
    if (!site_.on_loopback) VARVE_TRY(check_exposure(address));
    if (serving.security.identity) {
      VARVE_ASSIGN(options_.tls, net::TlsServer::of(*serving.security.identity));
    }
    auto listener = TcpListener::open(address.text());
    if (!listener) {
      return fail(listener.error().code, listener.error().cause, "--http",
                  "give another address, or off");
    }
    listener_ = *std::move(listener);
    net::raise_descriptor_limit();
    return {};
  }

  Status start(const std::string& /*endpoint*/) override {
    if (off_) {
      if (serving_->hub == nullptr) return {};
      return fail(Code::kInvalid, "devices connect over HTTP", "--http",
                  "give an address, or leave out --sync-key-file");
    }
    const service::Host& host = serving_->host;
    const std::size_t largest = host.engine.options().limits.max_transaction_bytes;
    options_.body_memory = std::max(options_.body_memory, kLargestBodiesHeld * largest);
    const std::string address = listener_.address();
    server_ = net::serve_routes(std::move(listener_), {serving_->routes, site_, host.gate, largest},
                                options_);
    announce("http on " + address, {{"address", address}});
    return {};
  }

  void stop() override { server_.reset(); }

 private:
  [[nodiscard]] Status check_exposure(const Address& address) const {
    const service::Gate* gate = serving_->host.gate;
    if (!serving_->insecure && (gate == nullptr || !gate->is_locked())) {
      return fail(
          Code::kInvalid,
          "anyone who can reach " + address.text() + " could read and delete every database",
          "--http",
          "make a token first with `varve token create`, give --server-key-file, use a "
          "loopback address, or accept that with --insecure");
    }
    if (!serving_->security.identity) warn_of_no_tls("--http", address.text());
    return {};
  }

  bool off_ = false;
  std::optional<Address> address_;
  net::WebSite site_;
  net::HttpOptions options_{.connections = 1024, .endless = 1024, .drain = kHttpDrain};

  const Serving* serving_ = nullptr;
  TcpListener listener_;
  std::unique_ptr<TcpServer> server_;
};

const PartRegistration kHttpPart(make_part<HttpPart>);

}  // namespace
}  // namespace varve::cli
