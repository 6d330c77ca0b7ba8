#pragma once

#include "cli/command.h"
#include "net/grpc/client.h"

namespace varve::cli {

// --server, --token, --tls, --tls-ca and --retry-for.
Parameters server_parameters(net::RemoteOptions& options);
// Without --server, the addresses are $VARVE_SERVER's, or else the usual one.
Result<net::RemoteOptions> with_default_servers(net::RemoteOptions options);

}  // namespace varve::cli
