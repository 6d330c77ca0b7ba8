#pragma once

#include <google/protobuf/message_lite.h>

#include <string>
#include <utility>

#include "base/limits.h"
#include "engine/engine.h"
#include "net/grpc/method.h"

// Methods from functions on protobuf messages.
namespace varve::net {

// A chunk of results ends at whichever comes first. Clients commonly refuse messages over 4 MiB.
inline constexpr std::size_t kChunkItems = 1024;
inline constexpr std::size_t kChunkBytes = 512 * kKiB;

template <typename Message>
Result<Message> parse(const std::string& bytes) {
  Message message;
  if (message.ParseFromString(bytes)) return message;
  return fail(Code::kInvalid, "the message is not a valid " + message.GetTypeName(), {},
              "check that it is whole, and that its strings are UTF-8");
}

// Sends a response once there is room for it.
inline Status write(Call& call, const google::protobuf::MessageLite& response) {
  VARVE_TRY(call.wait_for_room());
  call.send(response.SerializeAsString());
  return {};
}

// Adds the methods of one service. Its handlers get the context, which must outlive them.
template <typename Context>
class ServiceBuilder {
 public:
  ServiceBuilder(Methods& methods, const std::string& service, Context& context)
      : methods_(methods), prefix_("/" + service + "/"), context_(context) {}

  // A builder of methods that only a cluster's leader can run: changes, and reads of what it alone
  // knows. Other servers forward them. A handler that fails with Code::kNoLeader must have done
  // nothing, and may be run again.
  [[nodiscard]] ServiceBuilder leader(Route route = Route::kLeader) const {
    ServiceBuilder copy = *this;
    copy.route_ = route;
    return copy;
  }

  // One request, and responses that the handler sends.
  template <typename Request>
  void stream(const char* name, Lane lane, Status (*handle)(Context&, const Request&, Call&)) {
    add(name, false, Threaded{lane, [&context = context_, handle](Call& call) -> Status {
                                VARVE_ASSIGN(const auto request, only_request<Request>(call));
                                return handle(context, request, call);
                              }});
  }

  // One request and one response.
  template <typename Request, typename Response>
  void unary(const char* name,
             Result<Response> (*handle)(Context&, const Request&, const Cancellation&),
             Lane lane = Lane::kRequests) {
    add(name, false, Threaded{lane, [&context = context_, handle](Call& call) -> Status {
                                VARVE_ASSIGN(const auto request, only_request<Request>(call));
                                VARVE_ASSIGN(const auto response,
                                             handle(context, request, call.stop()));
                                call.send_last(response.SerializeAsString());
                                return {};
                              }});
  }

  // The same for a handler that needs its caller.
  template <typename Request, typename Response>
  void unary(const char* name, Result<Response> (*handle)(Context&, const Request&, Call&),
             Lane lane = Lane::kRequests) {
    add(name, false, Threaded{lane, [&context = context_, handle](Call& call) -> Status {
                                VARVE_ASSIGN(const auto request, only_request<Request>(call));
                                VARVE_ASSIGN(const auto response, handle(context, request, call));
                                call.send_last(response.SerializeAsString());
                                return {};
                              }});
  }

  // The same without a thread. A handler that fails must not reply.
  template <typename Request>
  void prompt(const char* name,
              Status (*handle)(Context&, Request, const service::Caller&, const Reply&)) {
    add(name, false,
        Prompt([&context = context_, handle](const std::string& bytes,
                                             const service::Caller& caller, const Reply& reply) {
          auto request = parse<Request>(bytes);
          Status taken = request ? handle(context, *std::move(request), caller, reply)
                                 : std::unexpected(std::move(request).error());
          if (!taken) reply([error = std::move(taken).error()] { return std::unexpected(error); });
        }));
  }

  // Requests that the handler reads, and responses that it sends.
  void dialogue(const char* name, Lane lane, Status (*handle)(Context&, Call&)) {
    add(name, true, Threaded{lane, [&context = context_, handle](Call& call) {
                               return handle(context, call);
                             }});
  }

  void pipeline(const char* name,
                std::unique_ptr<Session> (*open)(Context&, const service::Caller&, Spawn)) {
    add(name, true,
        Pipelined([&context = context_, open](const service::Caller& caller, Spawn spawn) {
          return open(context, caller, std::move(spawn));
        }));
  }

 private:
  template <typename Request>
  static Result<Request> only_request(Call& call) {
    VARVE_ASSIGN(std::optional<std::string> bytes, call.read());
    return parse<Request>(std::move(bytes).value_or(""));
  }

  void add(const char* name, bool streams_requests, Handler handler) {
    methods_.push_back({prefix_ + name, streams_requests, std::move(handler), route_});
  }

  Methods& methods_;
  std::string prefix_;
  Context& context_;
  Route route_ = Route::kAnyServer;
};

}  // namespace varve::net
