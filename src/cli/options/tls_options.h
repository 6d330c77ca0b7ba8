#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "net/grpc/credentials.h"

namespace varve::cli {

// --tls-cert, --tls-key and --tls-ca of a server.
class TlsOptions {
 public:
  Parameters parameters();
  [[nodiscard]] Status validate() const;
  // Reads and checks the files, and warns if the certificate expires soon. It sets no token.
  [[nodiscard]] Result<net::GrpcSecurity> load() const;

 private:
  std::string certificate_file_;
  std::string key_file_;
  std::string authorities_file_;
};

// For a listener beyond loopback. `option` is the one that gave its address.
void warn_of_no_tls(std::string_view option, const std::string& address);

// The authorities in a PEM file.
Result<TlsTrust> read_tls_trust(std::string_view path);

struct ServerAddresses {
  std::vector<std::string> addresses;
  bool tls = false;
};

// As parse_addresses. One "https://" means TLS for all of them.
Result<ServerAddresses> parse_server_addresses(std::string_view text);

}  // namespace varve::cli
