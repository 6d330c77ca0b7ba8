#include "base/logging.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace varve {
namespace {

spdlog::level::level_enum to_level(Severity severity) {
  if (severity == Severity::kNone) return spdlog::level::off;
  if (severity == Severity::kInfo) return spdlog::level::info;
  return severity == Severity::kWarning ? spdlog::level::warn : spdlog::level::err;
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("varve", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
    made.set_level(spdlog::level::warn);
    return made;
  }();
  return instance;
}

}  // namespace

void report(Severity severity, std::string_view message) {
  logger().log(to_level(severity), spdlog::string_view_t(message.data(), message.size()));
}

void set_log_level(Severity least) { logger().set_level(to_level(least)); }

}  // namespace varve
