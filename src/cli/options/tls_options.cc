#include "cli/options/tls_options.h"

#include "base/logging.h"
#include "base/metrics.h"
#include "cli/input/input.h"
#include "cli/text.h"
#include "cli/values.h"
#include "edn/instant.h"
#include "net/http/tls.h"

namespace varve::cli {
namespace {

constexpr Millis kExpiryNotice = Millis{14} * 24 * 3600 * 1000;

const metrics::Family<metrics::Gauge> kCertificateExpiry(
    "varve_tls_certificate_expiry_timestamp_seconds", "When the server's certificate expires");

Result<TlsIdentity> read_tls_identity(const std::string& certificate_file,
                                      const std::string& key_file) {
  TlsIdentity identity;
  VARVE_ASSIGN(identity.certificates, read_text(certificate_file));
  // Both may be in one file, which may be standard input.
  VARVE_ASSIGN(identity.key, key_file == certificate_file
                                 ? Result<std::string>(identity.certificates)
                                 : read_text(key_file));
  const std::string label = file_label(certificate_file);
  const Millis now = system_clock().now();
  VARVE_ASSIGN(const Millis expiry,
               placed(net::check_certificates(identity.certificates, now), label));
  VARVE_TRY(placed(net::check_key(identity), file_label(key_file)));
  VARVE_TRY(placed(net::TlsServer::of(identity), label));
  kCertificateExpiry.with().set(static_cast<double>(expiry) / 1000);
  if (expiry - now < kExpiryNotice) {
    report(Severity::kWarning, label + ": the certificate expires at " +
                                   edn::format_instant(expiry) + "; renew it, and restart");
  }
  return identity;
}

}  // namespace

Parameters TlsOptions::parameters() {
  return {{"--tls-cert", "FILE", "Speak only TLS, with this PEM certificate and its chain",
           into(certificate_file_)},
          {"--tls-key", "FILE", "The certificate's PEM key, not encrypted", into(key_file_)},
          {"--tls-ca", "FILE", "The authorities of other servers' certificates (the system's)",
           into(authorities_file_)}};
}

Status TlsOptions::validate() const {
  if (certificate_file_.empty() == key_file_.empty()) return {};
  return fail(Code::kInvalid, "--tls-cert and --tls-key go together", {}, "give both, or neither");
}

Result<net::GrpcSecurity> TlsOptions::load() const {
  net::GrpcSecurity security;
  if (!authorities_file_.empty()) {
    VARVE_ASSIGN(security.trust, read_tls_trust(authorities_file_));
  }
  if (certificate_file_.empty()) return security;
  VARVE_ASSIGN(security.identity, read_tls_identity(certificate_file_, key_file_));
  security.within_cluster.tls = security.trust;
  return security;
}

void warn_of_no_tls(std::string_view option, const std::string& address) {
  report(Severity::kWarning, std::string(option) + " " + address +
                                 " has no TLS, so tokens and data cross the network in the clear; "
                                 "give --tls-cert and --tls-key");
}

Result<TlsTrust> read_tls_trust(std::string_view path) {
  const std::string file(path);
  VARVE_ASSIGN(std::string pem, read_text(file));
  VARVE_TRY(placed(net::check_authorities(pem), file_label(file)));
  return TlsTrust{std::move(pem)};
}

Result<ServerAddresses> parse_server_addresses(std::string_view text) {
  constexpr std::string_view kScheme = "https://";
  ServerAddresses servers{.tls = text.contains(kScheme)};
  if (servers.tls && text.contains("http://")) {
    return fail(Code::kInvalid, "http:// and https:// do not go together", {},
                "a cluster's servers all speak TLS, or none does");
  }
  // parse_addresses knows where the other scheme may stand.
  std::string plain(text);
  for (std::size_t at = 0; (at = plain.find(kScheme, at)) != std::string::npos;) {
    plain.replace(at, kScheme.size(), "http://");
  }
  VARVE_ASSIGN(servers.addresses, parse_addresses(plain));
  return servers;
}

}  // namespace varve::cli
