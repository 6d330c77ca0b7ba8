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
};

}  // namespace varve::service
