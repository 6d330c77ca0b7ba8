#include <ranges>

#include "base/logging.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/options/access_options.h"
#include "cli/options/cluster_options.h"
#include "cli/options/log_options.h"
#include "cli/options/settings.h"
#include "cli/options/tls_options.h"
#include "cli/server/drain.h"
#include "cli/server/server_part.h"
#include "cli/stores.h"
#include "cli/values.h"
#include "engine/engine.h"
#include "net/grpc/forwarder.h"
#include "net/grpc/server.h"
#include "net/hadoop/network.h"
#include "service/cluster_admin.h"
#include "service/options.h"

namespace varve::cli {
namespace {

constexpr Millis kUsualSlowQuery = 1000;

class ServeCommand final : public Command {
 public:
  Parameters parameters() override { return with_config(settings()); }

  [[nodiscard]] Status validate() const override {
    VARVE_TRY(validate_cluster());
    VARVE_TRY(tls_.validate());
    for (const auto& part : parts_) VARVE_TRY(part->validate(insecure_));
    return {};
  }

  Status run() override {
    return log_.run([this]() -> Status {
      const Interrupt interrupt(2);
      options_ = service::for_writing(std::move(options_));
      VARVE_ASSIGN(security_, tls_.load());
      security_.within_cluster.token = access_.server_key();
      return journal_ ? serve_cluster(*journal_, interrupt) : serve_folder(interrupt);
    });
  }

 private:
  Parameters settings() {
    Parameters all{
        {"--data", "DIR", "The folder, created if need be (varve-data); in a cluster, a cache",
         into(folder_)},
        {"--listen", "HOST:PORT", "Port 0 picks a free one (127.0.0.1:4334)",
         into(listen_, parse_address)},
        flag("--insecure", "Listen beyond loopback, though no token is needed", insecure_)};
    append(all, access_.parameters(), "Access");
    append(all, tls_.parameters(), "TLS");
    append(all, log_.parameters(), "Operation");
    append(all,
           {{"--slow-query", "DURATION", "Log queries that take this long; 0 logs none (1s)",
             into(options_.slow_query, parse_duration)}},
           "Operation");
    append(all, drain_.parameters(), "Operation");
    for (const auto& part : parts_) append(all, part->parameters(), part->section());
    append(all, cluster_settings(), "In a cluster");
    append(all, engine_parameters(options_), "Settings");
    return all;
  }

  Parameters cluster_settings() {
    const auto cluster_time = duration_parser("100ms", "1h");
    Parameters all{
        journal_option(journal_, "The cluster's journal, as given to `varve cluster init`"),
        store_option(store_),
        flag("--peer", "Serve reads and forward writes, but never lead", config_.peer),
        {"--advertise", "HOST:PORT", "Where the other servers reach this one (--listen)",
         into(advertise_, parse_address)},
        {"--lease", "DURATION", "A leader that is silent this long is replaced (1s)",
         into(config_.lease, cluster_time)},
        {"--journal-timeout", "DURATION", "How long to wait for a majority, or for a leader (3s)",
         into(config_.timeout, cluster_time)},
        {"--disk-cache", "SIZE", "How much of the store to keep in --data (10GiB)",
         into(disk_cache_, parse_size)}};
    for (Parameter& setting : all) note_use(setting, cluster_option_);
    return all;
  }

  [[nodiscard]] Status validate_cluster() const {
    if (cluster_option_.empty()) return {};
    if (!journal_ && store_.empty()) {
      return fail(Code::kInvalid, "this is only for a server in a cluster",
                  std::string(cluster_option_), "add --journal and --store, or leave it out");
    }
    VARVE_TRY(check_journal_and_store(journal_, store_));
    if (disk_cache_ && folder_.empty()) {
      return fail(Code::kInvalid, "the cache needs a folder", "--disk-cache", "add --data DIR");
    }
    if (advertise_ ? advertise_->is_wildcard() || advertise_->port == 0 : listen_.is_wildcard()) {
      return fail(Code::kInvalid,
                  "other servers cannot reach this one at " + advertise_.value_or(listen_).text(),
                  advertise_ ? "--advertise" : "--listen",
                  "give --advertise this machine's name or address, and the port");
    }
    return {};
  }

  Status serve_folder(const Interrupt& interrupt) {
    if (folder_.empty()) folder_ = "varve-data";
    VARVE_ASSIGN(const auto engine, engine::Engine::open(folder_, options_));
    VARVE_ASSIGN(const auto gate, open_gate(*engine));
    VARVE_TRY(serve({.engine = *engine, .gate = gate.get()}, interrupt));
    return engine->close();
  }

  Status serve_cluster(const journal::Uri& journal, const Interrupt& interrupt) {
    const auto network = net::hadoop_network(&interrupt.cancellation());
    config_.journal = journal;
    config_.network = network.get();
    config_.engine = options_;
    const bool cached = !folder_.empty() && disk_cache_ != 0U;
    VARVE_ASSIGN(config_.store, open_store(store_, cached ? std::optional(folder_) : std::nullopt,
                                           disk_cache_.value_or(kDefaultDiskCacheBytes)));
    auto member = cluster::Member::open(std::move(config_), interrupt.cancellation());
    if (!member) return interrupt.check() ? std::unexpected(std::move(member).error()) : Status();
    VARVE_ASSIGN(const auto gate, open_gate((*member)->engine()));
    net::Forwarder calls(security_.within_cluster);
    service::Router router(**member, calls);
    service::ClusterAdmin admin(router);
    return serve({(*member)->engine(), &router, &admin, gate.get()}, interrupt);
  }

  Result<std::unique_ptr<service::Gate>> open_gate(engine::Engine& engine) {
    return access_.open_gate(
        engine, {.listen = listen_, .insecure = insecure_, .in_cluster = journal_.has_value()});
  }

  Status serve(const service::Host& host, const Interrupt& interrupt) {
    if (!listen_.is_loopback() && !security_.identity) warn_of_no_tls("--listen", listen_.text());
    Serving serving = {host, listen_, insecure_, security_, folder_};
    const auto parts = std::move(parts_);  // they end after the listener, and before the engine
    std::unique_ptr<net::GrpcServer> server;
    Status outcome = [&]() -> Status {
      for (const auto& part : parts) VARVE_TRY(part->open(serving));
      drain_.cover(serving.routes);
      VARVE_ASSIGN(server, net::serve_grpc(host, listen_.text(), std::move(serving.methods),
                                           security_, &serving.draining));
      const std::string endpoint = advertise_ ? advertise_->text() : server->address();
      if (host.router != nullptr) host.router->start(endpoint);
      for (const auto& part : parts) VARVE_TRY(part->start(endpoint));
      announce("listening on " + server->address(), {{"address", server->address()}});
      interrupt.wait();
      return drain_.run(serving, *server->traffic(), interrupt);
    }();
    for (const auto& part : std::views::reverse(parts)) part->stop();
    return outcome;
  }

  std::string folder_;
  Address listen_;
  bool insecure_ = false;
  AccessOptions access_;
  TlsOptions tls_;
  net::GrpcSecurity security_;
  LogOptions log_;
  Drain drain_;
  std::vector<std::unique_ptr<ServerPart>> parts_ = make_server_parts();
  engine::Options options_{.slow_query = kUsualSlowQuery};

  std::optional<journal::Uri> journal_;
  std::string store_;
  std::optional<Address> advertise_;
  std::optional<std::uint64_t> disk_cache_;
  cluster::Config config_;
  std::string_view cluster_option_;  // one that was given, if any was
};

const Registration kServeCommand(
    {"serve", "Serve a folder's or a cluster's databases, until SIGINT or SIGTERM",
     "varve serve --data /var/lib/varve --cache 4GiB", make<ServeCommand>});

}  // namespace
}  // namespace varve::cli
