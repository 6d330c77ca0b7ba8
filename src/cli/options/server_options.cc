#include "cli/options/server_options.h"

#include "cli/options/tls_options.h"
#include "cli/text.h"
#include "cli/values.h"

namespace varve::cli {
namespace {

Status set_servers(net::RemoteOptions& options, std::string_view text) {
  VARVE_ASSIGN(ServerAddresses servers, parse_server_addresses(text));
  options.addresses = std::move(servers.addresses);
  if (servers.tls && !options.credentials.tls) options.credentials.tls.emplace();
  return {};
}

Status set_client_tls(net::Credentials& credentials, std::string_view text) {
  VARVE_ASSIGN(const bool wanted, parse_switch(text));
  if (wanted && !credentials.tls) credentials.tls.emplace();
  return {};
}

}  // namespace

Parameters server_parameters(net::RemoteOptions& options) {
  return {
      {"--server", "ADDR[,ADDR...]",
       "The server, or a cluster's servers (127.0.0.1:4334) [env: VARVE_SERVER]",
       std::bind_front(set_servers, std::ref(options))},
      {"--token", "TOKEN", "Sent to the server", into(options.credentials.token),
       Parameter::Use::kOptional, "VARVE_TOKEN"},
      {"--tls", "", "Call the server with TLS, as https:// in --server does",
       std::bind_front(set_client_tls, std::ref(options.credentials)), Parameter::Use::kFlag},
      {"--tls-ca", "FILE", "The same, trusting these authorities rather than the system's",
       into(options.credentials.tls, read_tls_trust), Parameter::Use::kOptional, "VARVE_TLS_CA"},
      {"--retry-for", "DURATION", "Keep trying this long while a cluster has no leader (5s)",
       into(options.retry_for, parse_duration), Parameter::Use::kOptional, "VARVE_RETRY_FOR"}};
}

Result<net::RemoteOptions> with_default_servers(net::RemoteOptions options) {
  constexpr const char* kVariable = "VARVE_SERVER";
  if (!options.addresses.empty()) return options;
  const std::string listed = environment(kVariable);
  VARVE_TRY(placed(set_servers(options, listed.empty() ? Address().text() : listed), kVariable));
  return options;
}

}  // namespace varve::cli
