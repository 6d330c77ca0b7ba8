#include "service/gate.h"

#include "base/logging.h"
#include "base/secrets.h"

namespace varve::service {
namespace {

class OpenGate final : public Gate {
 public:
  [[nodiscard]] bool is_locked() const override { return false; }
  [[nodiscard]] Result<Caller> identify(std::string_view /*authorization*/) const override {
    return anybody_;
  }
  [[nodiscard]] Status check(const Caller& /*caller*/, Operation /*operation*/,
                             std::string_view /*database*/) const override {
    return {};
  }
  void audit(const Caller& caller, Operation operation, std::string_view database,
             const Status& outcome) const override {
    log_action(caller, operation, database, {}, outcome);
  }

 private:
  const Caller anybody_ = std::make_shared<const auth::Principal>(
      auth::Principal{{}, {{std::string(auth::kEveryDatabase), auth::Right::kAdmin}}});
};

// A secret may have been pasted where a name belongs.
std::string fit_for_audit(std::string_view text) {
  constexpr std::size_t kLongest = 1024;
  return without_secrets(std::string(text)).substr(0, kLongest);
}

std::string_view audit_outcome(const Status& outcome) {
  if (outcome) return "done";
  const Code code = outcome.error().code;
  if (code == Code::kForbidden || code == Code::kUnauthenticated) return "denied";
  return code == Code::kInDoubt ? "in doubt" : "failed";
}

}  // namespace

const Gate& open_gate() {
  static const OpenGate kGate;
  return kGate;
}

void log_action(const Caller& caller, Operation operation, std::string_view database,
                std::string_view subject, const Status& outcome) {
  const std::string_view action = requirement_of(operation).action;
  // Strangers must not be able to fill the log.
  if (action.empty() || !caller) return;
  const std::string cause = outcome ? "" : fit_for_audit(outcome.error().cause);
  const std::string subject_shown = fit_for_audit(subject);
  const std::string database_shown = fit_for_audit(database);
  // These add their fields only where they have a value.
  const LogContext why("cause", cause);
  const LogContext what("subject", subject_shown);
  const LogContext where("database", database_shown);
  report(outcome ? Severity::kInfo : Severity::kWarning, "admin action",
         {{"action", action}, {"outcome", audit_outcome(outcome)}, {"token", caller->name}});
}

}  // namespace varve::service
