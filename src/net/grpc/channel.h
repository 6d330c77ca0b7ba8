#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/cancellation.h"
#include "base/error.h"

// The client's side of gRPC, on serialized messages and free of gRPC's headers.
namespace varve::net {

// One call. Destroying it before its end cancels it. Threads: one.
class ClientCall {
 public:
  virtual ~ClientCall() = default;

  // Waits for the request before this one to leave, but not for this one. A failure shows in read.
  virtual void write(const std::string& request, bool last) = 0;
  // The next response; nothing once the call has ended well. Not to be called after either end.
  virtual Result<std::optional<std::string>> read() = 0;
};

// Threads: any.
class Channel {
 public:
  virtual ~Channel() = default;

  // Connects if need be. `stop` must outlive the call.
  virtual Result<std::unique_ptr<ClientCall>> call(const std::string& path,
                                                   const Cancellation& stop) = 0;
};

// To the first of `addresses` that answers, chosen anew whenever the connection is lost.
std::unique_ptr<Channel> open_channel(std::vector<std::string> addresses, std::string token);

}  // namespace varve::net
