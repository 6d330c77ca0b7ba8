#include "net/grpc/guard.h"

#include "base/logging.h"
#include "net/grpc/rules.h"

namespace varve::net {
namespace {

using service::Caller;
using service::Operation;

bool is_audited(Operation operation) { return !service::requirement_of(operation).action.empty(); }

struct Checkpost {
  const service::Gate& gate;
  const Rule& rule;

  // `needs` gets what the request was found to ask for.
  Status check(const Caller& caller, const std::string& request, Needs& needs) const {
    // Whoever may do it everywhere is spared a second parsing.
    if (!is_audited(rule.operation) && gate.check(caller, rule.operation, auth::kEveryDatabase)) {
      return {};
    }
    VARVE_ASSIGN(needs, rule.needs(request));
    for (const Need& need : needs) VARVE_TRY(gate.check(caller, need.operation, need.database));
    return still_admits(caller);
  }

  // A token's rights never change, so this is all that there is to ask again.
  [[nodiscard]] Status still_admits(const Caller& caller) const {
    return gate.check(caller, Operation::kLook);
  }

  Status check(const Caller& caller, const std::string& request) const {
    Needs needs;
    return check(caller, request, needs);
  }
};

// Runs its handler only if the first request is allowed, and stops it once the token is revoked.
class GuardedCall final : public Call {
 public:
  GuardedCall(Call& call, Checkpost post) : call_(call), post_(post) {}

  Status run(const Threaded& handler) {
    const LogContext who("token", caller()->name);
    Status status = admit();
    if (status) status = handler.handle(*this);
    if (!denial_) return denial_;
    if (!needs_.empty()) {
      const Need& need = needs_.front();
      const bool ended_well =
          status || (post_.rule.ends_by_cancelling && status.error().code == Code::kCancelled);
      service::log_action(caller(), need.operation, need.database, need.subject,
                          ended_well ? verdict_ : status);
    }
    return status;
  }

  [[nodiscard]] const Caller& caller() const override { return call_.caller(); }
  [[nodiscard]] const Cancellation& stop() const override { return call_.stop(); }
  void send(std::string message) override { call_.send(std::move(message)); }

  Status require(Operation operation, std::string_view database) override {
    denial_ = post_.gate.check(caller(), operation, database);
    post_.gate.audit(caller(), operation, database, denial_);
    return denial_;
  }

  Result<std::optional<std::string>> read() override {
    if (std::exchange(holds_first_, false)) return std::move(first_);
    VARVE_ASSIGN(std::optional<std::string> request, call_.read());
    VARVE_TRY(post_.still_admits(caller()));
    return request;
  }

  Status wait_for_room() override {
    VARVE_TRY(call_.wait_for_room());
    return post_.still_admits(caller());
  }

  void send_last(std::string message) override {
    if (post_.rule.verdict) verdict_ = post_.rule.verdict(message);
    call_.send_last(std::move(message));
  }

 private:
  Status admit() {
    VARVE_ASSIGN(first_, call_.read());
    holds_first_ = true;
    const std::string none;
    return post_.check(caller(), first_ ? *first_ : none, needs_);
  }

  Call& call_;
  Checkpost post_;
  std::optional<std::string> first_;
  bool holds_first_ = false;
  Needs needs_;
  Status verdict_;
  Status denial_;
};

// Checks every request.
class GuardedSession final : public Session {
 public:
  GuardedSession(std::unique_ptr<Session> session, Caller caller, Checkpost post)
      : session_(std::move(session)), caller_(std::move(caller)), post_(post) {}

  Result<std::optional<std::size_t>> take(const std::string& request, bool idle,
                                          const Reply& reply) override {
    VARVE_TRY(post_.check(caller_, request));
    return session_->take(request, idle, reply);
  }

 private:
  std::unique_ptr<Session> session_;
  Caller caller_;
  Checkpost post_;
};

Handler guarded(Threaded handler, Checkpost post) {
  const Lane lane = handler.lane;
  return Threaded{lane, [handler = std::move(handler), post](Call& call) {
                    return GuardedCall(call, post).run(handler);
                  }};
}

// The other kinds must not wait, so they cannot write the audit log.
Handler guarded(Prompt handler, Checkpost post) {
  VARVE_CHECK(!is_audited(post.rule.operation));
  return Prompt([handler = std::move(handler), post](const std::string& request,
                                                     const Caller& caller, Reply reply) {
    Status allowed = post.check(caller, request);
    if (allowed) return handler(request, caller, std::move(reply));
    reply([error = std::move(allowed).error()] { return std::unexpected(error); });
  });
}

Handler guarded(Pipelined handler, Checkpost post) {
  VARVE_CHECK(!is_audited(post.rule.operation));
  return Pipelined([handler = std::move(handler), post](const Caller& caller, Spawn spawn) {
    return std::make_unique<GuardedSession>(handler(caller, std::move(spawn)), caller, post);
  });
}

}  // namespace

Status guard(Methods& methods, const service::Gate& gate) {
  for (Method& method : methods) {
    const Rule* const rule = rule_for(method.path);
    if (rule == nullptr) {
      return fail(Code::kUnsupported, "no rule says who may call this method", method.path);
    }
    if (rule->operation == Operation::kPublic) {
      method.gate = &service::open_gate();
      continue;
    }
    method.gate = &gate;
    const Checkpost post{gate, *rule};
    method.handler = std::visit([&](auto& handler) { return guarded(std::move(handler), post); },
                                method.handler);
  }
  return {};
}

}  // namespace varve::net
