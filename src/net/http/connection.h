#pragma once

#include "base/cancellation.h"
#include "net/http/tls.h"

namespace varve::net {

// An accepted socket that never blocks, with or without TLS. Ownership: it does not close it.
struct HttpConnection {
  int socket = -1;
  std::shared_ptr<TlsSession> tls;

  [[nodiscard]] Moved read(std::span<char> into) const;
  [[nodiscard]] Moved write(std::string_view bytes) const;
  // Waits for room while the peer has taken something within `patience`, unless told to `stop`.
  [[nodiscard]] Status write_all(std::string_view bytes, Millis patience,
                                 const Cancellation* stop = nullptr) const;
};

}  // namespace varve::net
