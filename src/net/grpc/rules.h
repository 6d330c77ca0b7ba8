#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "service/operation.h"

// Which operation each gRPC method is, and where its requests name their databases.
namespace varve::net {

struct Need {
  service::Operation operation;
  std::string database;
  std::string subject;  // what else the audit log names
};
// All must be met. The first is what the audit log tells.
using Needs = std::vector<Need>;

struct Rule {
  // What a request usually is. If this is not audited, no request needs more than it, everywhere.
  service::Operation operation;
  // Of a call's first request, and of each one of a pipelined stream.
  std::function<Result<Needs>(const std::string& request)> needs;
  // For the audit log, where a successful response may say that nothing was done.
  std::function<Status(const std::string& response)> verdict;
  // Its client hangs up when it has enough, which is no failure.
  bool ends_by_cancelling = false;
};

// Null if there is none. `path` is "/package.Service/Name".
const Rule* rule_for(std::string_view path);

}  // namespace varve::net
