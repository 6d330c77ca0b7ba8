#pragma once

#include <memory>
#include <string_view>

#include "auth/rights.h"
#include "base/error.h"
#include "service/operation.h"

namespace varve::service {

using Caller = std::shared_ptr<const auth::Principal>;

// The one place that decides who may do what. Threads: any; no call waits.
class Gate {
 public:
  virtual ~Gate() = default;

  // Whether requests need a token.
  [[nodiscard]] virtual bool is_locked() const = 0;
  // Whose the value of an Authorization header is; Code::kUnauthenticated if nobody's. While the
  // gate is not locked, anything gives a nameless caller with every right.
  [[nodiscard]] virtual Result<Caller> identify(std::string_view authorization) const = 0;
  // Code::kForbidden if the caller may not, whether or not the database exists, and
  // Code::kUnauthenticated once its token is revoked. So a stream asks again as it goes.
  [[nodiscard]] virtual Status check(const Caller& caller, Operation operation,
                                     std::string_view database = {}) const = 0;
  // Logs how an admin's action ended. It ignores other operations.
  virtual void audit(const Caller& caller, Operation operation, std::string_view database,
                     const Status& outcome) const = 0;

  // The caller that another server of the cluster has identified, and names.
  [[nodiscard]] virtual Result<Caller> caller_named(std::string_view /*name*/) const {
    return identify({});
  }
  // Whether this server has the secret that a cluster's servers share.
  [[nodiscard]] virtual bool has_server_key() const { return false; }
};

// Whoever shows the server key. No token has this name.
inline constexpr std::string_view kServerCaller = "server";

// One that never locks.
const Gate& open_gate();

// What Gate::audit writes. `subject` is what else the action names, such as a sink.
void log_action(const Caller& caller, Operation operation, std::string_view database,
                std::string_view subject, const Status& outcome);

}  // namespace varve::service
