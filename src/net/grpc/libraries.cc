#include "net/grpc/libraries.h"

#include <absl/synchronization/mutex.h>
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>

#include <mutex>

#include "base/logging.h"

namespace varve::net {

void configure_libraries() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Debian's Abseil is a debug build, which tracks the order of every lock that gRPC takes.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // What these two call errors are mostly clients' mistakes, which get their own answer.
    gpr_set_log_function([](gpr_log_func_args* line) { report(Severity::kInfo, line->message); });
    google::protobuf::SetLogHandler(
        [](google::protobuf::LogLevel level, const char*, int, const std::string& message) {
          const bool fatal = level == google::protobuf::LOGLEVEL_FATAL;
          report(fatal ? Severity::kError : Severity::kInfo, message);
        });
  });
}

}  // namespace varve::net
