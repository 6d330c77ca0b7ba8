#include "cli/output.h"
#include "cli/server_part.h"
#include "cli/sync_key.h"
#include "cli/values.h"
#include "net/grpc/sync_calls.h"
#include "net/http/sync_routes.h"
#include "sync/hub.h"

namespace varve::cli {
namespace {

constexpr std::uint16_t kSyncHttpPort = 5133;

Result<Address> parse_http_address(std::string_view text) {
  auto completed = parse_address(std::string(text) + ":" + std::to_string(kSyncHttpPort));
  return completed ? completed : parse_address(text);
}

Result<std::uint64_t> parse_sync_bound(std::string_view text) {
  VARVE_ASSIGN(const std::uint64_t count, parse_count(text));
  if (count > 0 && count <= 1'000'000'000'000) return count;
  return fail(Code::kInvalid, "it must be from 1 to 1000000000000");
}

Result<Millis> parse_keepalive(std::string_view text) {
  VARVE_ASSIGN(const Millis time, parse_duration(text));
  if (time >= 100 && time <= Millis{3600} * 1000) return time;
  return fail(Code::kInvalid, "it must be from 100ms to 1h");
}

class SyncPart final : public ServerPart {
 public:
  // No device is left when the last change is answered, and no change when the hub ends.
  ~SyncPart() override {
    server_.reset();
    if (courier_) courier_->stop();
  }

  [[nodiscard]] std::string_view section() const override { return "Device sync"; }

  Parameters parameters() override {
    Parameters all{
        {"--http", "HOST:PORT", "Where devices connect (127.0.0.1:5133, if there is a key)",
         into(http_, parse_http_address)},
        {"--sync-key-file", "FILE", "Serve devices whose tokens this secret or PEM key verifies",
         into(key_file_)}};
    for (Parameter setting : keyed_settings()) {
      setting.set = [this, name = setting.name, set = setting.set](std::string_view text) {
        keyed_option_ = name;
        return set(text);
      };
      all.push_back(std::move(setting));
    }
    return all;
  }

  [[nodiscard]] Status validate(bool insecure) const override {
    if (!key_file_.empty()) return {};
    if (!keyed_option_.empty()) {
      return fail(Code::kInvalid, "this is only for a server of devices",
                  std::string(keyed_option_), "add --sync-key-file, or leave it out");
    }
    if (!http_ || insecure || http_->is_loopback()) return {};
    return fail(Code::kInvalid,
                "anyone who can reach " + http_->text() + " could read the synced tables' schema",
                "--http",
                "add --sync-key-file, use a loopback address, or accept that with --insecure");
  }

  Status open(Serving& serving) override {
    const service::Host& host = serving.host;
    std::optional<auth::JwtKey> key;
    if (!key_file_.empty()) {
      VARVE_ASSIGN(key, load_jwt_key(jwt_, key_file_));
      if (!http_) http_ = Address{.port = kSyncHttpPort};
      net::raise_descriptor_limit();
      courier_ = net::SyncCourier::of(host);
      hub_ = std::make_unique<sync::Hub>(
          host.engine, *key, std::bind_front(&net::SyncCourier::commit, courier_.get()), options_);
    }
    devices_ = service::local_device_sync(host.engine, hub_.get());
    net::add_device_sync(serving.methods, *devices_);
    serving.devices = devices_.get();
    if (!http_) return {};

    auto listener = TcpListener::open(http_->text());
    if (!listener) {
      return fail(listener.error().code, listener.error().cause, "--http", "give another address");
    }
    listener_ = *std::move(listener);
    routes_.emplace(net::SyncRoutes{host, hub_.get(), key, http_->is_loopback()});
    return {};
  }

  Status start(const std::string& /*endpoint*/) override {
    if (!routes_) return {};
    const std::string address = listener_.address();
    server_ =
        net::serve_http(std::move(listener_), std::bind_front(&net::SyncRoutes::answer, &*routes_),
                        limits_, std::bind_front(&net::SyncRoutes::upgrade, &*routes_));
    tell("http on " + address);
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
             into(limits_.keepalive, parse_keepalive)},
            {"--max-devices", "N", "Most devices connected at once (50000)",
             into(limits_.websockets, parse_sync_bound)},
            {"--max-snapshot-rows", "N", "Most rows in one subscription's snapshot (1000000)",
             into(options_.max_snapshot_rows, parse_sync_bound)}};
  }

  std::optional<Address> http_;
  std::string key_file_;
  auth::JwtSettings jwt_;
  sync::HubOptions options_;
  net::HttpLimits limits_{.connections = 1024, .websockets = 50'000};
  std::string_view keyed_option_;  // one that was given, if any was

  std::unique_ptr<net::SyncCourier> courier_;
  std::unique_ptr<sync::Hub> hub_;
  std::unique_ptr<service::DeviceSync> devices_;
  TcpListener listener_;
  std::optional<net::SyncRoutes> routes_;
  std::unique_ptr<TcpServer> server_;
};

const PartRegistration kSyncPart(make_part<SyncPart>);

}  // namespace
}  // namespace varve::cli
