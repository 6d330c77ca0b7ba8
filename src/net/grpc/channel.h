#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/cancellation.h"
#include "base/clock.h"
#include "base/error.h"
#include "net/grpc/credentials.h"

// The client's side of gRPC, on serialized messages and free of gRPC's headers.
namespace varve::net {

// When to take a server for frozen or cut off. A call may last any time, but a quiet one sends
// health checks, and any answer to those is a sign of life.
struct Vigil {
  Millis patience = 15'000;
  // Optional. While it is true, the patience is half a second.
  std::function<bool()> suspect;
};

// One call. Destroying it before its end cancels it. Threads: one.
class ClientCall {
 public:
  virtual ~ClientCall() = default;

  // Waits for the request before this one to leave, but not for this one. A failure shows in read.
  virtual void write(const std::string& request, bool last) = 0;
  // The next response; nothing once the call has ended well. Not to be called after either end.
  // If the call breaks off with no word from the server, the error is Code::kInDoubt.
  virtual Result<std::optional<std::string>> read() = 0;
};

// To one address. Threads: any.
class Channel {
 public:
  virtual ~Channel() = default;

  // Fails with Code::kUnavailable if no server answers, or TLS stands in the way (is_tls_mismatch).
  virtual Status connect(const Cancellation& stop, const Vigil& vigil) = 0;
  // Connects if need be. If it fails, nothing was sent. `stop` must outlive the call.
  virtual Result<std::unique_ptr<ClientCall>> call(const std::string& path,
                                                   const Cancellation& stop,
                                                   const Vigil& vigil) = 0;
  Result<std::unique_ptr<ClientCall>> call(const std::string& path, const Cancellation& stop) {
    return call(path, stop, {});
  }
};

std::unique_ptr<Channel> open_channel(std::string address, Credentials credentials);

// gRPC would stop the process over a header that it cannot send.
Status check_sendable_token(const std::string& token);

std::unexpected<Error> no_server_at(const std::string& addresses);
// Whether a server was there, but it and this client did not agree on TLS.
bool is_tls_mismatch(const Error& error);

}  // namespace varve::net
