#include "cli/server_options.h"

#include "cli/text.h"
#include "cli/values.h"

namespace varve::cli {

Parameters server_parameters(net::RemoteOptions& options) {
  return {{"--server", "ADDR[,ADDR...]",
           "The server, or a cluster's servers (127.0.0.1:4334) [env: VARVE_SERVER]",
           into(options.addresses, parse_addresses)},
          {"--token", "TOKEN", "Sent to the server", into(options.credentials.token),
           Parameter::Use::kOptional, "VARVE_TOKEN"},
          {"--retry-for", "DURATION", "Keep trying this long while a cluster has no leader (5s)",
           into(options.retry_for, parse_duration), Parameter::Use::kOptional, "VARVE_RETRY_FOR"}};
}

Result<net::RemoteOptions> with_default_servers(net::RemoteOptions options) {
  constexpr const char* kVariable = "VARVE_SERVER";
  if (!options.addresses.empty()) return options;
  const std::string listed = environment(kVariable);
  VARVE_ASSIGN(options.addresses,
               placed(parse_addresses(listed.empty() ? Address().text() : listed), kVariable));
  return options;
}

}  // namespace varve::cli
