// The leader's end of varve.v1.Cluster/Forward.

#include <map>

#include "base/logging.h"
#include "net/grpc/asking.h"
#include "net/grpc/cluster_codec.h"
#include "net/grpc/errors.h"
#include "net/grpc/guard.h"
#include "net/grpc/routing.h"

namespace varve::net {
namespace {

using Handlers = std::map<std::string, Handler>;

std::optional<std::string> request_of(v1::ForwardRequest& message) {
  if (!message.has_request()) return std::nullopt;
  return std::move(*message.mutable_request());
}

// The call that came to the other server, as a handler here sees it.
class ForwardedCall final : public Call {
 public:
  ForwardedCall(Call& carrier, service::Caller caller, std::optional<std::string> first,
                v1::ForwardResponse::End& end)
      : carrier_(carrier), caller_(std::move(caller)), first_(std::move(first)), end_(end) {}

  [[nodiscard]] const service::Caller& caller() const override { return caller_; }
  [[nodiscard]] const Cancellation& stop() const override { return carrier_.stop(); }
  Status wait_for_room() override { return carrier_.wait_for_room(); }
  void send_last(std::string message) override { end_.set_response(std::move(message)); }

  Result<std::optional<std::string>> read() override {
    if (!std::exchange(has_read_, true)) return std::move(first_);
    v1::ForwardResponse step;
    step.set_wants_request(true);
    carrier_.send(step.SerializeAsString());
    VARVE_ASSIGN(const std::optional<std::string> bytes, carrier_.read());
    VARVE_ASSIGN(auto message, parse<v1::ForwardRequest>(bytes.value_or("")));
    return request_of(message);
  }

  void send(std::string message) override {
    v1::ForwardResponse step;
    step.set_response(std::move(message));
    carrier_.send(step.SerializeAsString());
  }

 private:
  Call& carrier_;
  service::Caller caller_;
  std::optional<std::string> first_;
  bool has_read_ = false;
  v1::ForwardResponse::End& end_;
};

Status serve_forward(const Handlers& handlers, service::Router& router, const service::Gate& gate,
                     Call& call) {
  VARVE_ASSIGN(const std::optional<std::string> bytes, call.read());
  VARVE_ASSIGN(auto first, parse<v1::ForwardRequest>(bytes.value_or("")));
  v1::ForwardResponse last;
  v1::ForwardResponse::End& end = *last.mutable_end();
  const auto run = [&]() -> Status {
    VARVE_TRY(router.check_addressee(first.journal(), first.epoch()));
    const auto found = handlers.find(first.method());
    if (found == handlers.end()) {
      return fail(Code::kUnsupported, "the leader does not have this operation", first.method(),
                  "run the same version on every server");
    }
    VARVE_ASSIGN(service::Caller caller, gate.caller_named(first.caller()));
    const LogContext via("via", "another server");
    ForwardedCall forwarded(call, std::move(caller), request_of(first), end);
    const Status status = run_handler(found->second, forwarded);
    if (const auto mark = router.member().mark()) to_wire(*mark, *end.mutable_mark());
    if (status || status.error().code != Code::kCancelled || !call.stop().cancelled())
      return status;
    return fail(Code::kNoLeader, "the leader is shutting down");
  };
  if (const Status status = run(); !status) to_wire(status.error(), *end.mutable_error());
  call.send_last(last.SerializeAsString());
  return {};
}

}  // namespace

Result<Method> forward_method(Methods methods, service::Router& router, const service::Gate& gate) {
  VARVE_TRY(guard(methods, gate));
  Handlers handlers;
  for (Method& method : methods) {
    if (method.route != Route::kAnyServer) handlers.emplace(method.path, std::move(method.handler));
  }
  const auto handle = [handlers = std::move(handlers), &router, &gate](Call& call) {
    return serve_forward(handlers, router, gate, call);
  };
  return Method{method_path(kClusterService, "Forward"), true, Threaded{Lane::kForwarded, handle}};
}

}  // namespace varve::net
