#include "net/grpc/routing.h"

#include <future>

#include "net/grpc/forwarder.h"
#include "net/grpc/single_call.h"

namespace varve::net {
namespace {

// A call whose requests can be read again, until it is first answered.
class RewindableCall final : public Call {
 public:
  explicit RewindableCall(Call& call) : call_(call) {}

  [[nodiscard]] bool can_rewind() const { return !answered_; }
  Call& rewound() {
    next_ = 0;
    return *this;
  }

  [[nodiscard]] const service::Caller& caller() const override { return call_.caller(); }
  [[nodiscard]] const Cancellation& stop() const override { return call_.stop(); }
  Status wait_for_room() override { return call_.wait_for_room(); }
  void send_last(std::string message) override { call_.send_last(std::move(message)); }

  void send(std::string message) override {
    answered_ = true;
    call_.send(std::move(message));
  }

  Result<std::optional<std::string>> read() override {
    if (next_ < requests_.size()) return requests_[next_++];
    VARVE_ASSIGN(std::optional<std::string> request, call_.read());
    if (answered_) return request;
    requests_.push_back(request);
    ++next_;
    return request;
  }

 private:
  Call& call_;
  std::vector<std::optional<std::string>> requests_;
  std::size_t next_ = 0;
  bool answered_ = false;
};

// One method's way to the leader.
struct Routed {
  service::Router& router;
  std::shared_ptr<Forwarder> forwarder;
  Method method;

  Status operator()(Call& original) const {
    RewindableCall call(original);
    const auto here = [&] { return run_handler(method.handler, call.rewound()); };
    const auto there = [&](const service::Leader& leader) {
      return forwarder->relay(leader, method.path, call.rewound());
    };
    const auto may_repeat = [&](const Error& error) {
      const bool repeatable = method.route == Route::kLeaderRepeatable;
      return call.can_rewind() &&
             (error.code == Code::kNoLeader || (repeatable && error.code == Code::kInDoubt));
    };
    return router.run({here, there, may_repeat}, call.stop());
  }
};

void route_threaded(Method& method, Routed routed) {
  const Lane lane = std::get<Threaded>(method.handler).lane;
  method.handler = Threaded{lane == Lane::kRequests ? Lane::kChanges : lane, std::move(routed)};
}

// On the leader it runs as ever, without a thread.
void route_prompt(Method& method, Routed routed) {
  method.handler =
      Prompt([&router = routed.router, handle = std::get<Prompt>(method.handler)](
                 const std::string& request, const service::Caller& caller, const Reply& reply) {
        if (router.leads()) return handle(request, caller, reply);
        reply([] { return fail(Code::kNoLeader, {}); });
      });
  method.detour = [routed = std::move(routed)](
                      const std::string& request,
                      const service::Caller& caller) -> Result<std::string> {
    const Cancellation never;
    SingleCall call(request, caller, never);
    VARVE_TRY(routed(call));
    return std::move(call.response);
  };
}

}  // namespace

Status run_handler(const Handler& handler, Call& call) {
  if (const auto* threaded = std::get_if<Threaded>(&handler)) return threaded->handle(call);
  VARVE_ASSIGN(std::optional<std::string> read, call.read());
  const std::string request = std::move(read).value_or("");
  const auto promise = std::make_shared<std::promise<Render>>();
  std::future<Render> replied = promise->get_future();
  const Reply reply = [promise](Render render) { promise->set_value(std::move(render)); };
  std::unique_ptr<Session> session;
  if (const auto* prompt = std::get_if<Prompt>(&handler)) {
    (*prompt)(request, call.caller(), reply);
  } else {
    session = std::get<Pipelined>(handler)(call.caller(), {});
    VARVE_TRY(session->take(request, true, reply));
  }
  VARVE_ASSIGN(std::string response, replied.get()());
  call.send_last(std::move(response));
  return {};
}

Status route_to_leader(Methods& methods, service::Router& router, const service::Gate& gate,
                       const Credentials& credentials) {
  VARVE_ASSIGN(Method forward, forward_method(methods, router, gate));
  const auto forwarder = std::make_shared<Forwarder>(credentials);
  for (Method& method : methods) {
    if (method.route == Route::kAnyServer) continue;
    if (std::holds_alternative<Threaded>(method.handler)) {
      route_threaded(method, {router, forwarder, method});
    } else if (std::holds_alternative<Prompt>(method.handler)) {
      route_prompt(method, {router, forwarder, method});
    }
    // A session has an order to keep, so it uses the router itself.
  }
  methods.push_back(std::move(forward));
  return {};
}

}  // namespace varve::net
