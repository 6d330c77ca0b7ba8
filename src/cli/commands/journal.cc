#include <chrono>
#include <optional>
#include <thread>

#include "base/ip_address.h"
#include "base/logging.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/options/log_options.h"
#include "cli/options/settings.h"
#include "cli/values.h"
#include "journal/node/metered_node.h"
#include "journal/node/node.h"
#include "net/hadoop/network.h"
#include "net/hadoop/server.h"
#include "net/http/get_journal.h"
#include "net/http/monitoring.h"

namespace varve::cli {
namespace {

constexpr std::uint16_t kJournalPort = 8485;
constexpr std::uint16_t kJournalHttpPort = 8480;

Result<TcpListener> listen_for(const char* option, const Address& address) {
  Result<TcpListener> listener = TcpListener::open(address.text());
  if (listener) return listener;
  return fail(listener.error().code, listener.error().cause, option, "give another address");
}

class JournalCommand final : public Command {
 public:
  Parameters parameters() override {
    Parameters all{
        {"--data", "DIR", "The folder of journals, created if need be", into(folder_)},
        {"--listen", "HOST:PORT", "For Hadoop IPC; port 0 picks a free one (127.0.0.1:8485)",
         into(listen_, address_parser(kJournalPort))},
        {"--http", "HOST:PORT",
         "For segments (the same host; port 8480 beside 8485, and else a free one)",
         into(http_, address_parser(kJournalHttpPort))},
        {"--peers", "URI", "An HDFS journal's qjournal:// URI, to repair it from its other nodes",
         onto(peers_, journal::Uri::parse), Parameter::Use::kRepeated},
        {"--allow", "ADDRESS[/BITS]", "Who may connect to either port (anyone)",
         onto(allow_, IpRange::parse), Parameter::Use::kRepeated},
        {"--http-host", "NAME", "Another name that this node has in qjournal:// URIs",
         onto(site_.hosts, net::parse_web_host), Parameter::Use::kRepeated},
        flag("--insecure", "Listen beyond loopback with no --allow", insecure_)};
    append(all, log_.parameters(), "Operation");
    return with_config(std::move(all));
  }

  [[nodiscard]] Status validate() const override {
    if (folder_.empty()) {
      return fail(Code::kInvalid, "--data is required", {}, "name the folder of journals");
    }
    VARVE_TRY(check_exposure("--listen", listen_));
    return check_exposure("--http", http_address());
  }

  Status run() override {
    return log_.run([this] { return serve(); });
  }

 private:
  Status serve() {
    const Interrupt interrupt;
    VARVE_ASSIGN(TcpListener calls, listen_for("--listen", listen_));
    VARVE_ASSIGN(TcpListener downloads, listen_for("--http", http_address()));
    const std::string ipc_address = calls.address();
    const std::string download_address = downloads.address();

    const auto network = net::hadoop_network(&interrupt.cancellation());
    VARVE_ASSIGN(auto node, journal::Node::open(folder_, {.http_host = downloads.host,
                                                          .http_port = downloads.port,
                                                          .peers = peers_,
                                                          .network = network.get()}));
    node = journal::metered(std::move(node));
    const AllowList allowed("--allow", allow_);
    site_.on_loopback = http_address().is_loopback();
    site_.add_own_hosts(downloads);
    const auto http = net::serve_http(
        std::move(downloads),
        [&](const net::HttpRequest& request) { return answer_http(*node, request); },
        {.allowed = &allowed});
    const auto ipc = net::serve_hadoop_ipc(std::move(calls), *node, &allowed);
    const std::jthread repairs([&] { keep_repairing(*node, interrupt.cancellation()); });
    announce("http on " + download_address, {{"address", download_address}});
    announce("listening on " + ipc_address, {{"address", ipc_address}});
    interrupt.wait();
    return {};
  }

  [[nodiscard]] net::HttpResponse answer_http(journal::Node& node,
                                              const net::HttpRequest& request) const {
    if (const Status page = net::keep_pages_from_node(site_, request); !page) {
      return net::HttpResponse::text(403, page.error().message());
    }
    if (auto answer = net::answer_node_monitoring(request, folder_)) return *std::move(answer);
    return net::answer_get_journal(node, request);
  }

  static void keep_repairing(journal::Node& node, const Cancellation& stop) {
    while (!stop.cancelled()) {
      node.repair(stop);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }

  // Any port will do, since a node's replies name it. So nodes that share a host need no --http.
  [[nodiscard]] Address http_address() const {
    if (http_) return *http_;
    return {listen_.host, listen_.port == kJournalPort ? kJournalHttpPort : std::uint16_t{0}};
  }

  [[nodiscard]] Status check_exposure(const char* option, const Address& address) const {
    if (insecure_ || !allow_.empty() || address.is_loopback()) return {};
    return fail(
        Code::kInvalid,
        "anyone who can reach " + address.text() + " would have access to every journal", option,
        "use a loopback address, list the clients with --allow, or accept that with --insecure");
  }

  std::string folder_;
  Address listen_{.port = kJournalPort};
  std::optional<Address> http_;
  std::vector<journal::Uri> peers_;
  std::vector<IpRange> allow_;
  net::WebSite site_;
  bool insecure_ = false;
  LogOptions log_;
};

const Registration kJournalCommand(
    {"journal", "Run one node of a quorum journal, until SIGINT or SIGTERM",
     "varve journal --data /var/lib/varve-journal --listen 10.0.0.1:8485 --allow 10.0.0.0/24",
     make<JournalCommand>});

}  // namespace
}  // namespace varve::cli
