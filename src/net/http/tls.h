#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/clock.h"
#include "base/error.h"
#include "base/tls.h"

struct ssl_st;
struct ssl_ctx_st;

// The server's side of TLS, on sockets that never block. Errors have no place.
namespace varve::net {

// What one read or write came to.
struct Moved {
  // What stopped it, if it moved no bytes. With TLS, a read may need room and a write input.
  enum class Stop : std::uint8_t { kNone, kNeedsInput, kNeedsRoom, kEnded };

  std::size_t bytes = 0;
  Stop stop = Stop::kNone;
};

// TLS holds nothing back from a read with this much space, so the socket tells when there is more.
inline constexpr std::size_t kTlsRecordBytes = 16 << 10;

// One connection, whose first reads make the handshake. Threads: one at a time.
class TlsSession {
 public:
  explicit TlsSession(ssl_st* owned) : ssl_(owned) {}
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  Moved read(std::span<char> into);
  // One that has to wait must be repeated with the same bytes.
  Moved write(std::string_view bytes);
  // Tells the peer that nothing follows, if the socket has room for that.
  void end();

 private:
  Moved stopped(int result);

  ssl_st* ssl_;
  bool failed_ = false;
};

// Threads: any.
class TlsServer {
 public:
  static Result<std::shared_ptr<const TlsServer>> of(const TlsIdentity& identity);

  explicit TlsServer(ssl_ctx_st* owned) : context_(owned) {}
  TlsServer(const TlsServer&) = delete;
  TlsServer& operator=(const TlsServer&) = delete;
  ~TlsServer();

  // Null if memory is short. The socket stays the caller's.
  [[nodiscard]] std::shared_ptr<TlsSession> accept(int socket) const;

 private:
  ssl_ctx_st* context_;
};

// When the first certificate expires. It must be valid `now`.
Result<Millis> check_certificates(std::string_view pem, Millis now);
// The key must be unencrypted, and that of the first certificate.
Status check_key(const TlsIdentity& identity);
Status check_authorities(std::string_view pem);

}  // namespace varve::net
