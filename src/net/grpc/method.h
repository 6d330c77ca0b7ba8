#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/cancellation.h"
#include "base/error.h"
#include "service/gate.h"

// What a service gives the transport: functions on serialized messages, free of gRPC's headers.
namespace varve::net {

using Task = std::move_only_function<void()>;

// A call whose handler has a thread to itself, and may wait.
// Ownership: valid until the handler returns. Threads: the handler's.
class Call {
 public:
  virtual ~Call() = default;

  // Whom the call is from. It has passed the method's rule (rules.h).
  [[nodiscard]] virtual const service::Caller& caller() const = 0;
  // Asks for a right that the rule could not know of. A refusal becomes the call's status.
  virtual Status require(service::Operation /*operation*/, std::string_view /*database*/) {
    return fail(Code::kForbidden, "this call cannot ask for more rights");
  }

  // Cancelled when the client gives up, its token is revoked or the server stops. That ends every
  // wait below.
  [[nodiscard]] virtual const Cancellation& stop() const = 0;

  // The next request; nothing when there are no more.
  virtual Result<std::optional<std::string>> read() = 0;

  // Queues a response without waiting.
  virtual void send(std::string message) = 0;
  // Waits while the client is behind with reading.
  virtual Status wait_for_room() = 0;
  // The final response, which travels with the status if the handler succeeds.
  virtual void send_last(std::string message) = 0;
};

// Each lane has its own threads and bounds, so that a crowd in one never starves another.
enum class Lane : std::uint8_t {
  kRequests,      // ends by itself; waits its turn when the lane is full
  kFeeds,         // lasts as long as the client likes; refused when the lane is full
  kLongRequests,  // shares the threads of kFeeds, but ends by itself, so a drain waits for it
  kChanges,       // in a cluster, may wait for a leader
  kForwarded,     // from another server, which is waiting in its own kChanges
};

struct Threaded {
  Lane lane = Lane::kRequests;
  std::function<Status(Call&)> handle;
};

// Makes a response, later, on the transport's thread.
using Render = std::move_only_function<Result<std::string>()>;
// To be called once. It is quick. Threads: any.
using Reply = std::function<void(Render)>;
// A unary handler that needs no thread, because it never waits.
using Prompt = std::function<void(const std::string& request, const service::Caller&, Reply reply)>;

// An engine::Lend for Prompts and Sessions. Only a transport's own thread is ever spared.
void lend_thread(std::function<void(bool spared)> work);

// The handler of a stream that answers each request with one response, and never waits. The
// transport reads ahead within a window, and runs the renders in the order of their requests.
// A render must not fail: a refusal is part of the response.
class Session {
 public:
  virtual ~Session() = default;

  // Returns how many items the request adds to the window. Without replying, it may instead fail,
  // which ends the stream after the earlier responses, or return nothing, to be offered the request
  // again when `idle`: when every earlier render has run. Threads: any, one at a time.
  virtual Result<std::optional<std::size_t>> take(const std::string& request, bool idle,
                                                  const Reply& reply) = 0;
};
// Runs a task on a thread of Lane::kChanges, or refuses it. A session for a request that another
// server has forwarded gets none, and must not forward it again.
using Spawn = std::function<Status(Task)>;
using Pipelined = std::function<std::unique_ptr<Session>(const service::Caller&, Spawn)>;

using Handler = std::variant<Threaded, Prompt, Pipelined>;

// Which server of a cluster runs a method.
enum class Route : std::uint8_t {
  kAnyServer,
  kLeader,            // a call that breaks off is in doubt
  kLeaderRepeatable,  // it is harmless to run twice, so a call that breaks off is made again
};

struct Method {
  std::string path;  // "/package.Service/Name"
  bool streams_requests = false;
  Handler handler;
  Route route = Route::kAnyServer;
  // For a Prompt: takes over, on a thread of Lane::kChanges, once it has failed with
  // Code::kNoLeader.
  std::function<Result<std::string>(const std::string& request, const service::Caller&)> detour;
  const service::Gate* gate = nullptr;  // identifies its callers; set by guard()
};

using Methods = std::vector<Method>;

}  // namespace varve::net
