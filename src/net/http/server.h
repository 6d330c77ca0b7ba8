#pragma once

#include <cstdint>
#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/cancellation.h"
#include "base/tcp.h"

namespace varve {
class AllowList;
}

namespace varve::sync {
class Socket;
class SocketEvents;
}  // namespace varve::sync

// A small HTTP/1.1 server. One event loop reads requests and runs WebSockets, so a connection has a
// thread only while a whole request of its is being answered.
namespace varve::net {

class TlsServer;

// Any request may have a body of this size.
inline constexpr std::size_t kSmallBodyBytes = 64 << 10;

struct HttpRequest {
  using Fields = std::map<std::string, std::string, std::less<>>;

  std::string method;  // HEAD arrives as GET, and the server leaves out the body
  std::string path;
  std::vector<std::string> segments;  // of the path, each decoded by itself
  Fields query;                       // decoded; of a repeated name, the first
  Fields headers;                     // by their names in lower case; repeats are joined by commas
  std::string body;
  // Cancelled when the client hangs up or the server stops.
  std::shared_ptr<Cancellation> stop = std::make_shared<Cancellation>();
  std::string repeated_parameter;  // the name of one, if the query has any

  [[nodiscard]] std::optional<std::string_view> parameter(std::string_view name) const;
  // Empty if it is missing.
  [[nodiscard]] std::string_view header(std::string_view name) const;
};

struct HttpResponse {
  // A body that is read as it is sent. If a read fails or gives nothing, the connection ends short
  // of the length that it announced.
  struct Stream {
    std::uint64_t size = 0;
    std::function<Result<std::string>(std::uint64_t offset, std::size_t at_most)> read;
  };

  // Takes a body whose length is not known beforehand. Threads: the producer's.
  class Chunks {
   public:
    virtual ~Chunks() = default;
    // Sends them at once, waiting while the client is behind. Fails once it has gone.
    virtual Status write(std::string_view bytes) = 0;
  };

  static HttpResponse text(unsigned status, std::string line);

  unsigned status = 200;
  // Control characters in a value become spaces.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  std::optional<Stream> stream;  // in place of `body`
  // Also in its place. The head leaves with its first write, even an empty one, and a failure
  // before that is answered as an error. After that the connection ends without the last chunk, so
  // that the client sees a broken response, never a shorter one.
  std::function<Status(Chunks&)> produce;
  // It lasts as long as the client likes, so it is counted apart from other requests.
  bool endless = false;
};

// It has a thread to itself, so it may wait, and must be safe on several at once.
using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

// Consent to a WebSocket of binary messages.
struct Upgrade {
  std::string subprotocol;
  std::function<std::unique_ptr<sync::SocketEvents>(std::shared_ptr<sync::Socket>)> accept;
};
// Takes the requests that ask for a WebSocket, and may refuse with a short response. It runs on the
// event loop, as do `accept` and the events, so none of them may wait.
using UpgradeHandler = std::function<std::expected<Upgrade, HttpResponse>(const HttpRequest&)>;

// What becomes of one request, decided from its head alone. It is made on the event loop, and lasts
// until the response has been sent. Threads: one at a time.
class HttpErrand {
 public:
  virtual ~HttpErrand() = default;

  // The largest body to read. Nothing if the answer is a refusal, whatever the body holds.
  [[nodiscard]] virtual std::optional<std::size_t> body_bytes() const = 0;
  // Null unless the request may open a WebSocket.
  [[nodiscard]] virtual const UpgradeHandler* upgrade() const { return nullptr; }
  // Whether the answer is short and made without waiting. Then it is given on the event loop, and
  // never queues for a thread.
  [[nodiscard]] virtual bool is_prompt() const { return false; }
  // Only this one has a thread to itself, and may wait, unless it is prompt.
  virtual HttpResponse answer(const HttpRequest& request) = 0;
  // Words an error that the server met: too large a body, say, or a producer's early failure.
  virtual HttpResponse refuse(const HttpRequest& request, Error error) = 0;
  // The response begins.
  virtual void answered(unsigned /*status*/) {}
};
using HttpReception = std::function<std::unique_ptr<HttpErrand>(const HttpRequest& head)>;

struct HttpOptions {
  // Connections besides WebSockets, which may also use the places that those leave free. When there
  // is no place, the one that has waited longest for a request makes room.
  std::size_t connections = 128;
  std::size_t threads = 128;
  // Neither of the above counts these two. Fewer, if the process may not open so many files.
  std::size_t endless = 0;
  std::size_t websockets = 0;
  std::size_t body_memory = 256 << 20;  // for all bodies that are not small
  Millis patience = 60'000;  // for a request's head, and for each piece of a body or a response
  // A WebSocket that is quiet this long is pinged. One that stays silent, or takes none of what it
  // is sent, for three times this is dropped.
  Millis keepalive = 20'000;
  Millis drain = 0;
  std::shared_ptr<const TlsServer> tls;  // without it, in the clear
  const AllowList* allowed = nullptr;    // without it, anyone may connect
};

// Destroying the server closes its WebSockets with 1001 and destroys their events, stops endless
// responses, and gives other requests the time of `drain` to finish.
std::unique_ptr<TcpServer> serve_http_errands(TcpListener listener, HttpReception reception,
                                              HttpOptions options);
// The same, with small bodies only and one handler for all.
std::unique_ptr<TcpServer> serve_http(TcpListener listener, HttpHandler handler,
                                      HttpOptions options = {});

// Lets the process open as many files as the system allows it.
void raise_descriptor_limit();

}  // namespace varve::net
