#include "cli/options/sync_key.h"
#include "cli/server/server_part.h"
#include "cli/values.h"
#include "net/grpc/sync_calls.h"
#include "net/http/sync_routes.h"
#include "sync/hub.h"

namespace varve::cli {
namespace {

constexpr std::uint64_t kLargestSyncBound = 1'000'000'000'000;

class SyncPart final : public ServerPart {
 public:
  // HTTP has stopped, so no device is left. No device's change may be on its way when the hub ends.
  ~SyncPart() override {
    if (courier_) courier_->stop();
  }

  [[nodiscard]] std::string_view section() const override { return "Device sync"; }

  Parameters parameters() override {
    Parameters all{{"--sync-key-file", "FILE",
                    "Serve devices whose tokens this secret or PEM key verifies", into(key_file_)}};
    for (Parameter setting : keyed_settings()) {
      note_use(setting, keyed_option_);
      all.push_back(std::move(setting));
    }
    return all;
  }

  [[nodiscard]] Status validate(bool /*insecure*/) const override {
    if (!key_file_.empty() || keyed_option_.empty()) return {};
    return fail(Code::kInvalid, "this is only for a server of devices", std::string(keyed_option_),
                "add --sync-key-file, or leave it out");
  }

  Status open(Serving& serving) override {
    const service::Host& host = serving.host;
    std::optional<auth::JwtKey> key;
    if (!key_file_.empty()) {
      VARVE_ASSIGN(key, load_jwt_key(jwt_, key_file_));
      courier_ = net::SyncCourier::of(host, serving.security.within_cluster);
      hub_ = std::make_unique<sync::Hub>(
          host.engine, *key, std::bind_front(&net::SyncCourier::commit, courier_.get()), options_);
    }
    devices_ = service::local_device_sync(host.engine, hub_.get());
    net::add_device_sync(serving.methods, *devices_);
    serving.devices = devices_.get();
    serving.hub = hub_.get();
    routes_.emplace(net::SyncRoutes{host, hub_.get(), key, most_devices_, keepalive_});
    net::add_sync_routes(serving.routes, *routes_);
    return {};
  }

 private:
  Parameters keyed_settings() {
    return {{"--sync-alg", "ALG", "HS, RS or ES, then 256, 384 or 512 (HS256)",
             into(jwt_.algorithm, parse_jwt_algorithm)},
            {"--sync-issuer", "TEXT", "Tokens must have this as their iss", into(jwt_.issuer)},
            {"--sync-audience", "TEXT", "Tokens must have this in their aud", into(jwt_.audience)},
            {"--sync-keepalive", "DURATION",
             "Ping a device that is quiet this long; drop it at thrice that (20s)",
             into(keepalive_, duration_parser("100ms", "1h"))},
            {"--max-devices", "N", "Most devices connected at once (50000)",
             into(most_devices_, count_parser(kLargestSyncBound))},
            {"--max-snapshot-rows", "N", "Most rows in one subscription's snapshot (1000000)",
             into(options_.max_snapshot_rows, count_parser(kLargestSyncBound))}};
  }

  std::string key_file_;
  auth::JwtSettings jwt_;
  sync::HubOptions options_;
  std::size_t most_devices_ = 50'000;
  Millis keepalive_ = net::HttpOptions().keepalive;
  std::string_view keyed_option_;  // one that was given, if any was

  std::unique_ptr<net::SyncCourier> courier_;
  std::unique_ptr<sync::Hub> hub_;
  std::unique_ptr<service::DeviceSync> devices_;
  std::optional<net::SyncRoutes> routes_;
};

const PartRegistration kSyncPart(make_part<SyncPart>);

}  // namespace
}  // namespace varve::cli
