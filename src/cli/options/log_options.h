#pragma once

#include <functional>

#include "base/logging.h"
#include "cli/command.h"

namespace varve::cli {

// --log-level and --log-format, for the commands that run until they are stopped.
class LogOptions {
 public:
  Parameters parameters();
  // Runs `serve` with these in force, and logs how it ended.
  Status run(const std::function<Status()>& serve) const;

 private:
  Severity level_ = Severity::kInfo;
  LogFormat format_ = LogFormat::kText;
};

}  // namespace varve::cli
