#include "net/grpc/libraries.h"

#include <absl/synchronization/mutex.h>
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>

#include <mutex>
#include <string_view>

#include "base/clock.h"
#include "base/logging.h"

namespace varve::net {
namespace {

// Any stranger's failed handshake is worth a line to gRPC, and strangers must not fill the log.
void report_for_library(std::string_view message, bool fatal) {
  if (fatal) return report(Severity::kError, message);
  constexpr int kRemarksPerMinute = 10;
  constexpr Millis kOneMinute = 60'000;
  static std::mutex mutex;
  static Millis minute_ends = 0;
  static int remarks = 0;
  const std::scoped_lock lock(mutex);
  if (const Millis now = system_clock().elapsed(); now >= minute_ends) {
    minute_ends = now + kOneMinute;
    remarks = 0;
  }
  if (remarks == kRemarksPerMinute) return;
  report(Severity::kInfo, message);
  if (++remarks < kRemarksPerMinute) return;
  report(Severity::kInfo, "gRPC's further remarks are left out, for up to a minute");
}

}  // namespace

void configure_libraries() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Debian's Abseil is a debug build, which tracks the order of every lock that gRPC takes.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // What these two call errors are mostly clients' mistakes, which get their own answer.
    gpr_set_log_function([](gpr_log_func_args* line) {
      const std::string_view text = line->message;
      report_for_library(text, text.starts_with("assertion") || text.starts_with("ASSERTION"));
    });
    google::protobuf::SetLogHandler(
        [](google::protobuf::LogLevel level, const char*, int, const std::string& message) {
          report_for_library(message, level == google::protobuf::LOGLEVEL_FATAL);
        });
  });
}

}  // namespace varve::net
