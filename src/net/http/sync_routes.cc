#include "net/http/sync_routes.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "auth/bearer.h"
#include "edn/json.h"
#include "net/http/zip.h"
#include "service/router.h"
#include "sync/hub.h"
#include "sync/migrations.h"
#include "sync/session/migrate_ops.h"

namespace varve::net {
namespace {

using edn::Form;

constexpr int kOldestMinor = 10;
constexpr int kNewestMinor = 12;

std::string subprotocol_of(int minor) { return fmt::format("electric.0.{}", minor); }

// The newest version that the client offers and the server speaks.
std::optional<int> agreed_minor(std::string_view offers) {
  for (int minor = kNewestMinor; minor >= kOldestMinor; --minor) {
    for (const auto part : std::views::split(offers, ',')) {
      std::string offer(part.begin(), part.end());
      std::erase_if(offer, [](char c) { return c == ' ' || c == '\t'; });
      if (offer == subprotocol_of(minor)) return minor;
    }
  }
  return std::nullopt;
}

HttpResponse with_header(HttpResponse response, const char* name, const char* value) {
  response.headers.emplace_back(name, value);
  return response;
}

HttpResponse sync_is_off() {
  return HttpResponse::text(503, "this server serves no devices; start it with --sync-key-file");
}

HttpResponse response_to(const Error& error) {
  switch (error.code) {
    case Code::kInvalid:
    case Code::kConflict:
    case Code::kLimit:
      return HttpResponse::text(400, error.message());
    case Code::kNotFound:
      return HttpResponse::text(404, error.message());
    default:
      return HttpResponse::text(503, error.message());
  }
}

HttpResponse status_response(const service::Host& host) {
  if (host.router == nullptr) return HttpResponse::text(200, "ready");
  if (host.router->leaving().cancelled()) return HttpResponse::text(503, "shutting down");
  const bool led = host.router->leads() || host.router->other_leader();
  return led ? HttpResponse::text(200, "ready") : HttpResponse::text(503, "there is no leader");
}

Result<auth::Identity> bearer_of(const HttpRequest& request, const auth::JwtKey& key, Millis now) {
  const auto token = auth::bearer_secret(request.header("authorization"));
  if (!token) {
    return fail(Code::kInvalid, "this needs a device's token", {},
                "send it as `Authorization: Bearer TOKEN`");
  }
  return key.verify(*token, now);
}

bool came_through_proxy(const HttpRequest& request) {
  return std::ranges::any_of(std::array{"forwarded", "x-forwarded-for", "x-real-ip", "via"},
                             [&](const char* name) { return !request.header(name).empty(); });
}

HttpResponse token_refusal(const Error& error) {
  return with_header(HttpResponse::text(401, error.message()), "WWW-Authenticate", "Bearer");
}

// The database of a device whose token has this `db` claim.
std::expected<std::string, HttpResponse> claimed_database(const engine::Engine& engine,
                                                          const std::string& asked,
                                                          const std::string& claim) {
  Result<std::string> database = sync::synced_database(engine, claim);
  if (!database) return std::unexpected(response_to(database.error()));
  if (!asked.empty() && asked != *database) {
    return std::unexpected(HttpResponse::text(403, "the token is for another database"));
  }
  return *std::move(database);
}

// The database for a caller that the gate knows, who learns nothing of what it may not read.
std::expected<std::string, HttpResponse> readable_database(const engine::Engine& engine,
                                                           const std::string& asked,
                                                           const service::Gate& gate,
                                                           const service::Caller& caller) {
  Result<std::string> database = sync::synced_database(engine, asked);
  const std::string name = database.value_or(asked);
  if (!gate.check(caller, service::Operation::kRead,
                  name.empty() ? auth::kEveryDatabase : std::string_view(name))) {
    return std::unexpected(
        HttpResponse::text(403, "name a database that the token may read, with ?db=NAME"));
  }
  if (database) return *std::move(database);
  if (asked.empty()) database.error().remedy = "name one with ?db=NAME";
  return std::unexpected(response_to(database.error()));
}

std::expected<std::string, HttpResponse> chosen_database(const SyncRoutes& routes,
                                                         const HttpCall& call) {
  const HttpRequest& request = call.request;
  const engine::Engine& engine = routes.host.engine;
  const std::string asked(request.parameter("db").value_or(""));
  const bool devices_only =
      routes.key && !call.gate.is_locked() && (!call.on_loopback || came_through_proxy(request));
  if (!devices_only) {
    const Result<service::Caller> caller = call.gate.identify(request.header("authorization"));
    if (caller) return readable_database(engine, asked, call.gate, *caller);
    if (!routes.key) return std::unexpected(token_refusal(caller.error()));
  }
  const auto bearer = bearer_of(request, *routes.key, engine.options().clock->now());
  if (!bearer) return std::unexpected(token_refusal(bearer.error()));
  return claimed_database(engine, asked, bearer->database);
}

void add_migration_files(const sync::stored::Migration& migration, std::vector<ZipEntry>& files) {
  std::string sql;
  std::vector<Form> ops;
  for (const auto& step : migration.steps()) {
    for (const auto& statement : step.statements()) {
      sql += statement.sql() + (statement.sql().ends_with(';') ? "\n" : ";\n");
    }
  }
  for (const auto& op : sync::migrate_ops(migration)) {
    ops.push_back(Form::string(absl::Base64Escape(op.SerializeAsString())));
  }
  const Form metadata =
      Form::map({Form::keyword("format"), Form::string("SatOpMigrate"), Form::keyword("ops"),
                 Form::vector(std::move(ops)), Form::keyword("protocol_version"),
                 Form::string("Electric.Satellite"), Form::keyword("version"),
                 Form::string(migration.version())});
  files.push_back({migration.version() + "/migration.sql", std::move(sql)});
  files.push_back({migration.version() + "/metadata.json", edn::to_json(metadata)});
}

Result<HttpResponse> migrations_after(const engine::Engine& engine, const std::string& database,
                                      std::string_view version) {
  VARVE_ASSIGN(const auto snapshot, engine.snapshot(database));
  VARVE_ASSIGN(const auto migrations, sync::migrations_from(snapshot->db, 0));
  std::vector<ZipEntry> files;
  for (const auto& migration : migrations) {
    if (migration.version() > version) add_migration_files(migration, files);
  }
  if (files.empty()) return HttpResponse{.status = 204};
  VARVE_ASSIGN(std::string archive, zip_archive(files));
  return HttpResponse{.headers = {{"Content-Type", "application/zip"}}, .body = std::move(archive)};
}

HttpResponse migrations_response(const SyncRoutes& routes, const HttpCall& call) {
  const HttpRequest& request = call.request;
  if (request.parameter("dialect") != "sqlite") {
    return HttpResponse::text(403, "Varve's devices use SQLite; ask with ?dialect=sqlite");
  }
  const auto database = chosen_database(routes, call);
  if (!database) return database.error();
  auto response =
      migrations_after(routes.host.engine, *database, request.parameter("version").value_or(""));
  return response ? *std::move(response) : response_to(response.error());
}

std::expected<Upgrade, HttpResponse> upgrade_device(const service::Host& host, sync::Hub* hub,
                                                    const HttpRequest& request) {
  if (hub == nullptr) return std::unexpected(sync_is_off());
  if (host.router != nullptr && host.router->leaving().cancelled()) {
    return std::unexpected(HttpResponse::text(503, "shutting down"));
  }
  const std::optional<int> minor = agreed_minor(request.header("sec-websocket-protocol"));
  if (!minor) {
    return std::unexpected(HttpResponse::text(
        400, fmt::format("offer a subprotocol from {} to {}", subprotocol_of(kOldestMinor),
                         subprotocol_of(kNewestMinor))));
  }
  return Upgrade{subprotocol_of(*minor), [hub, minor](std::shared_ptr<sync::Socket> socket) {
                   return hub->accept(std::move(socket), *minor);
                 }};
}

}  // namespace

void add_sync_routes(HttpRoutes& routes, const SyncRoutes& devices) {
  constexpr auto kPublic = service::Operation::kPublic;
  routes.push_back({"GET", "/api/status", kPublic,
                    [&devices](const HttpCall&) { return status_response(devices.host); }});
  routes.push_back({"GET", "/api/migrations", kPublic, [&devices](const HttpCall& call) {
                      return migrations_response(devices, call);
                    }});
  routes.push_back(
      {"GET", "/ws", kPublic,
       [&devices](const HttpCall&) {
         if (devices.hub == nullptr) return sync_is_off();
         return HttpResponse::text(400, "/ws takes only WebSockets");
       },
       WebSocketRoute{[&devices](const HttpRequest& request) {
                        return upgrade_device(devices.host, devices.hub, request);
                      },
                      devices.hub == nullptr ? 0 : devices.most_devices, devices.keepalive}});
}

}  // namespace varve::net
