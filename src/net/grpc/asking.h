#pragma once

#include <fmt/core.h>

#include "net/grpc/handlers.h"
#include "net/grpc/server_list.h"
#include "net/grpc/varve_codec.h"

// A client's calls, on protobuf messages.
namespace varve::net {

inline std::string method_path(std::string_view service, std::string_view method) {
  return fmt::format("/{}/{}", service, method);
}

template <typename Response>
Result<Response> read_next(ClientCall& call) {
  VARVE_ASSIGN(const std::optional<std::string> bytes, call.read());
  if (!bytes) return unexpected_answer();
  return parse<Response>(*bytes);
}

// One request and one response, tried once.
template <typename Response>
Result<Response> ask(const ServerList::Attempt& attempt, const char* service, const char* method,
                     const google::protobuf::MessageLite& request) {
  VARVE_ASSIGN(const auto call, attempt.call(method_path(service, method)));
  call->write(request.SerializeAsString(), true);
  VARVE_ASSIGN(Response response, read_next<Response>(*call));
  // The answer is whole, so however the call ends now changes nothing.
  std::ignore = call->read();
  return response;
}

// The same, tried as often as its effect allows.
template <typename Response>
Result<Response> ask(ServerList& servers, ServerList::Effect effect, const char* service,
                     const char* method, const google::protobuf::MessageLite& request,
                     const Cancellation& stop) {
  Response response;
  VARVE_TRY(servers.persist(effect, stop, [&](ServerList::Attempt& attempt) -> Status {
    VARVE_ASSIGN(response, ask<Response>(attempt, service, method, request));
    return {};
  }));
  return response;
}

// The same for a read of what any server has; see ServerList::read.
template <typename Response>
Result<Response> read_one(ServerList& servers, const char* service, const char* method,
                          const google::protobuf::MessageLite& request, const Cancellation& stop) {
  Response response;
  VARVE_TRY(servers.read(stop, [&](ServerList::Attempt& attempt) -> Status {
    VARVE_ASSIGN(response, ask<Response>(attempt, service, method, request));
    return {};
  }));
  return response;
}

// One request and all its responses, tried once.
template <typename Response>
Status take_each(const ServerList::Attempt& attempt, const char* service, const char* method,
                 const google::protobuf::MessageLite& request,
                 const std::function<Status(const Response&)>& take) {
  VARVE_ASSIGN(const auto call, attempt.call(method_path(service, method)));
  call->write(request.SerializeAsString(), true);
  while (true) {
    VARVE_ASSIGN(const std::optional<std::string> bytes, call->read());
    if (!bytes) return {};
    VARVE_ASSIGN(const Response response, parse<Response>(*bytes));
    VARVE_TRY(take(response));
  }
}

// The same for a read, which is tried again only while no response has been taken.
template <typename Response>
Status read_each(ServerList& servers, const char* service, const char* method,
                 const google::protobuf::MessageLite& request, const Cancellation& stop,
                 const std::function<Status(const Response&)>& take) {
  return servers.read(stop, [&](ServerList::Attempt& attempt) {
    return take_each<Response>(attempt, service, method, request, [&](const Response& response) {
      attempt.last = true;
      return take(response);
    });
  });
}

}  // namespace varve::net
