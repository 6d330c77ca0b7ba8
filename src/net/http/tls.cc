#include "net/http/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <csignal>
#include <ctime>
#include <vector>

#include "edn/instant.h"

namespace varve::net {
namespace {

using PemCertificate = std::unique_ptr<X509, decltype(&X509_free)>;
using PemKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

// Of TLS 1.2's, only those with forward secrecy and authenticated encryption.
constexpr const char* kTlsCiphers = "ECDHE+AESGCM:ECDHE+CHACHA20";

std::string openssl_complaint() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "no reason is known" : reason;
}

auto pem_source(std::string_view pem) {
  ERR_clear_error();
  return std::unique_ptr<BIO, decltype(&BIO_free)>(
      BIO_new_mem_buf(pem.empty() ? "" : pem.data(), static_cast<int>(pem.size())), BIO_free);
}

// Otherwise OpenSSL would ask at the terminal.
int no_passphrase(char* /*into*/, int /*size*/, int /*writing*/, void* asked) {
  if (asked != nullptr) *static_cast<bool*>(asked) = true;
  return -1;
}

// At least one.
Result<std::vector<PemCertificate>> read_certificates(std::string_view pem) {
  const auto source = pem_source(pem);
  std::vector<PemCertificate> all;
  while (X509* next = PEM_read_bio_X509(source.get(), nullptr, no_passphrase, nullptr)) {
    all.emplace_back(next, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return fail(Code::kInvalid, "a certificate in it is damaged: " + openssl_complaint(), {},
                "copy the file again");
  }
  ERR_clear_error();
  if (!all.empty()) return all;
  return fail(Code::kInvalid, "it holds no certificate", {},
              "give a PEM file, with a line -----BEGIN CERTIFICATE-----");
}

Result<PemKey> read_private_key(std::string_view pem) {
  bool encrypted = false;
  PemKey key(PEM_read_bio_PrivateKey(pem_source(pem).get(), nullptr, no_passphrase, &encrypted),
             EVP_PKEY_free);
  ERR_clear_error();
  if (key) return key;
  if (encrypted) {
    return fail(Code::kInvalid, "the key is encrypted", {},
                "decrypt it with `openssl pkey`, into a file that only the server may read");
  }
  return fail(Code::kInvalid, "it holds no private key", {},
              "give a PEM file, with a line like -----BEGIN PRIVATE KEY-----");
}

Millis certificate_time(const ASN1_TIME* time) {
  std::tm parts{};
  return ASN1_TIME_to_tm(time, &parts) == 1 ? Millis{timegm(&parts)} * 1000 : 0;
}

int choose_http_1_1(SSL* /*session*/, const unsigned char** chosen, unsigned char* chosen_size,
                    const unsigned char* offers, unsigned size, void* /*unused*/) {
  constexpr std::string_view kOurs = "http/1.1";
  for (unsigned at = 0; at < size && at + offers[at] < size; at += 1 + offers[at]) {
    if (std::string_view(reinterpret_cast<const char*>(offers + at + 1), offers[at]) == kOurs) {
      *chosen = offers + at + 1;
      *chosen_size = offers[at];
      return SSL_TLSEXT_ERR_OK;
    }
  }
  return SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

TlsSession::~TlsSession() { SSL_free(ssl_); }

Moved TlsSession::read(std::span<char> into) {
  Moved moved;
  if (failed_) return {.stop = Moved::Stop::kEnded};
  if (into.empty()) return moved;
  ERR_clear_error();
  const int result = SSL_read_ex(ssl_, into.data(), into.size(), &moved.bytes);
  return result == 1 ? moved : stopped(result);
}

Moved TlsSession::write(std::string_view bytes) {
  Moved moved;
  if (failed_) return {.stop = Moved::Stop::kEnded};
  if (bytes.empty()) return moved;
  ERR_clear_error();
  const int result = SSL_write_ex(ssl_, bytes.data(), bytes.size(), &moved.bytes);
  return result == 1 ? moved : stopped(result);
}

void TlsSession::end() {
  if (!failed_ && SSL_is_init_finished(ssl_) == 1) SSL_shutdown(ssl_);
  ERR_clear_error();
  failed_ = true;
}

Moved TlsSession::stopped(int result) {
  const int why = SSL_get_error(ssl_, result);
  if (why == SSL_ERROR_WANT_READ) return {.stop = Moved::Stop::kNeedsInput};
  if (why == SSL_ERROR_WANT_WRITE) return {.stop = Moved::Stop::kNeedsRoom};
  failed_ = why != SSL_ERROR_ZERO_RETURN;
  ERR_clear_error();
  return {.stop = Moved::Stop::kEnded};
}

Result<std::shared_ptr<const TlsServer>> TlsServer::of(const TlsIdentity& identity) {
  VARVE_ASSIGN(const auto chain, read_certificates(identity.certificates));
  VARVE_ASSIGN(const PemKey key, read_private_key(identity.key));
  SSL_CTX* context = SSL_CTX_new(TLS_server_method());
  auto server = std::make_shared<const TlsServer>(context);
  bool usable = context != nullptr && SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1 &&
                SSL_CTX_set_cipher_list(context, kTlsCiphers) == 1 &&
                SSL_CTX_use_certificate(context, chain.front().get()) == 1 &&
                SSL_CTX_use_PrivateKey(context, key.get()) == 1;
  for (std::size_t i = 1; usable && i < chain.size(); ++i) {
    usable = SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1;
  }
  if (!usable) {
    return fail(Code::kInvalid, "OpenSSL refuses the certificate: " + openssl_complaint(), {},
                "use one with an ECDSA key, or an RSA key of at least 2048 bits");
  }
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  // An idle connection keeps no buffers, and the server nothing of one that has ended.
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_alpn_select_cb(context, choose_http_1_1, nullptr);
  // OpenSSL writes to sockets without MSG_NOSIGNAL.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  return server;
}

TlsServer::~TlsServer() { SSL_CTX_free(context_); }

std::shared_ptr<TlsSession> TlsServer::accept(int socket) const {
  SSL* ssl = SSL_new(context_);
  if (ssl == nullptr) return nullptr;
  auto session = std::make_shared<TlsSession>(ssl);
  if (SSL_set_fd(ssl, socket) != 1) return nullptr;
  SSL_set_accept_state(ssl);
  return session;
}

Result<Millis> check_certificates(std::string_view pem, Millis now) {
  VARVE_ASSIGN(const auto chain, read_certificates(pem));
  const Millis begins = certificate_time(X509_get0_notBefore(chain.front().get()));
  const Millis ends = certificate_time(X509_get0_notAfter(chain.front().get()));
  if (now < begins) {
    return fail(Code::kInvalid, "the certificate is not valid until " + edn::format_instant(begins),
                {}, "check this machine's clock");
  }
  if (now <= ends) return ends;
  return fail(Code::kInvalid, "the certificate expired at " + edn::format_instant(ends), {},
              "renew it, or check this machine's clock");
}

Status check_key(const TlsIdentity& identity) {
  VARVE_ASSIGN(const auto chain, read_certificates(identity.certificates));
  VARVE_ASSIGN(const PemKey key, read_private_key(identity.key));
  const bool fits = X509_check_private_key(chain.front().get(), key.get()) == 1;
  ERR_clear_error();
  if (fits) return {};
  return fail(Code::kInvalid, "this is not the certificate's key", {},
              "give the key that it was made for, and put the server's own certificate first");
}

Status check_authorities(std::string_view pem) {
  VARVE_TRY(read_certificates(pem));
  return {};
}

}  // namespace varve::net
