#include "net/grpc/tls_client.h"

#include <grpcpp/security/credentials.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/ip_address.h"
#include "net/grpc/channel.h"

namespace varve::net {
namespace {

constexpr std::string_view kTlsMismatch = "TLS: ";
constexpr Millis kHandshakePatience = 2000;
constexpr int kHandshakeStep = 50;  // ms
constexpr std::array<unsigned char, 3> kOfferOfHttp2{2, 'h', '2'};

// gRPC knows the system's usual file, but not OpenSSL's variable that names another.
std::string trusted_pem(const TlsTrust& trust) {
  const char* other = std::getenv(X509_get_default_cert_file_env());
  if (!trust.authorities.empty() || other == nullptr) return trust.authorities;
  std::ostringstream text;
  text << std::ifstream(other).rdbuf();
  return text.str();
}

void trust_authorities(SSL_CTX* context, const std::string& pem) {
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (pem.empty()) {
    SSL_CTX_set_default_verify_paths(context);
    return;
  }
  BIO* source = BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size()));
  while (X509* next = PEM_read_bio_X509(source, nullptr, nullptr, nullptr)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), next);
    X509_free(next);
  }
  BIO_free(source);
}

// One handshake with one address. The bytes pass through memory, since OpenSSL's own writes to a
// socket could raise SIGPIPE.
class TrialHandshake {
 public:
  TrialHandshake(const std::string& address, const Cancellation& stop)
      : address_(address), host_(address.substr(0, address.rfind(':'))), stop_(stop) {
    if (host_.starts_with('[')) host_ = host_.substr(1, host_.size() - 2);
  }

  bool connect() {
    for (const Endpoint& endpoint : resolve_address(address_).value_or(std::vector<Endpoint>())) {
      socket_ = start_connecting(endpoint).value_or(Descriptor());
      if (socket_ && await(POLLOUT) == POLLOUT) return true;
    }
    return false;
  }

  Status judge(const std::optional<TlsTrust>& trust) {
    context_.reset(SSL_CTX_new(TLS_client_method()));
    if (!context_) return {};
    if (trust) trust_authorities(context_.get(), trusted_pem(*trust));
    ssl_.reset(SSL_new(context_.get()));
    if (!ssl_) return {};
    const bool done = shake_hands();
    const unsigned long error = ERR_peek_last_error();
    ERR_clear_error();
    if (!trust) {
      if (!done) return {};
      return mismatch("the server speaks it, and this client does not",
                      "put https:// before the address, or give --tls-ca FILE; servers of one "
                      "cluster must all have --tls-cert");
    }
    if (done) return judge_protocol();
    if (const long flaw = SSL_get_verify_result(ssl_.get()); flaw != X509_V_OK)
      return judge_certificate(flaw);
    if (first_byte_ && *first_byte_ != SSL3_RT_HANDSHAKE && *first_byte_ != SSL3_RT_ALERT) {
      return mismatch("the server does not speak it",
                      "start it with --tls-cert and --tls-key, or call it without https://, --tls "
                      "and --tls-ca");
    }
    const char* reason = first_byte_ ? ERR_reason_error_string(error) : nullptr;
    if (reason == nullptr) return {};
    return mismatch(std::string("the handshake failed: ") + reason,
                    "check that this is a Varve server's --listen address");
  }

 private:
  // What the socket is ready for; nothing once the time is up.
  [[nodiscard]] int await(short event) const {
    pollfd watched{.fd = socket_.number(), .events = event};
    for (Millis waited = 0; waited < kHandshakePatience; waited += kHandshakeStep) {
      if (stop_.cancelled() || poll(&watched, 1, kHandshakeStep) > 0) break;
    }
    return watched.revents;
  }

  bool shake_hands() {
    SSL* ssl = ssl_.get();
    BIO* input = BIO_new(BIO_s_mem());
    BIO* output = BIO_new(BIO_s_mem());
    SSL_set_bio(ssl, input, output);
    SSL_set_alpn_protos(ssl, kOfferOfHttp2.data(), kOfferOfHttp2.size());
    SSL_set1_host(ssl, host_.c_str());
    if (!IpEndpoint::parse(host_)) SSL_set_tlsext_host_name(ssl, host_.c_str());
    const Millis until = system_clock().elapsed() + kHandshakePatience;
    std::array<char, 4096> bytes{};
    do {
      ERR_clear_error();
      const int result = SSL_connect(ssl);
      if (SSL_get_error(ssl, result) != SSL_ERROR_WANT_READ) return result == 1;
      for (int size = 0; (size = BIO_read(output, bytes.data(), bytes.size())) > 0;) {
        // If the server has hung up, what it said first can still be read.
        std::ignore = send(socket_.number(), bytes.data(), size, MSG_NOSIGNAL);
      }
      const ssize_t size =
          await(POLLIN) == 0 ? 0 : recv(socket_.number(), bytes.data(), bytes.size(), 0);
      if (size <= 0) return false;
      if (!first_byte_) first_byte_ = bytes[0];
      BIO_write(input, bytes.data(), static_cast<int>(size));
    } while (system_clock().elapsed() < until);
    return false;
  }

  [[nodiscard]] Status judge_protocol() const {
    const unsigned char* agreed = nullptr;
    unsigned size = 0;
    SSL_get0_alpn_selected(ssl_.get(), &agreed, &size);
    if (size > 0) return {};
    return mismatch("the server speaks it, but not gRPC",
                    "give its --listen address, not its --http address");
  }

  [[nodiscard]] Status judge_certificate(long flaw) const {
    switch (flaw) {
      case X509_V_ERR_HOSTNAME_MISMATCH:
      case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return mismatch("the server's certificate is not for " + host_,
                        "call it by a name in the certificate, or add this one to its "
                        "subjectAltName");
      case X509_V_ERR_CERT_HAS_EXPIRED:
        return mismatch("the server's certificate, or its authority's, has expired",
                        "renew it, or check this machine's clock");
      case X509_V_ERR_CERT_NOT_YET_VALID:
        return mismatch("the server's certificate, or its authority's, is not valid yet",
                        "check this machine's clock");
      default:
        return mismatch(std::string("the server's certificate is not trusted: ") +
                            X509_verify_cert_error_string(flaw),
                        "give its authority's certificate as --tls-ca FILE");
    }
  }

  [[nodiscard]] Status mismatch(const std::string& cause, std::string remedy) const {
    return fail(Code::kUnavailable, std::string(kTlsMismatch) + cause, address_, std::move(remedy));
  }

  const std::string& address_;
  std::string host_;
  const Cancellation& stop_;
  Descriptor socket_;
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context_{nullptr, SSL_CTX_free};
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_{nullptr, SSL_free};
  std::optional<char> first_byte_;  // of the server's
};

}  // namespace

std::shared_ptr<grpc::ChannelCredentials> channel_credentials(
    const std::optional<TlsTrust>& trust) {
  if (!trust) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({.pem_root_certs = trusted_pem(*trust)});
}

Status check_tls_fits(const std::string& address, const std::optional<TlsTrust>& trust,
                      const Cancellation& stop) {
  TrialHandshake trial(address, stop);
  return !stop.cancelled() && trial.connect() ? trial.judge(trust) : Status();
}

bool is_tls_mismatch(const Error& error) { return error.cause.starts_with(kTlsMismatch); }

}  // namespace varve::net
