#include "base/logging.h"

#include <absl/time/time.h>
#include <fmt/core.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <utf8proc.h>

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "base/secrets.h"

namespace varve {
namespace {

constexpr std::size_t kMaxLoggedBytes = 8192;

std::atomic<Severity> least_logged = Severity::kWarning;
std::atomic<LogFormat> chosen_log_format = LogFormat::kText;
thread_local const LogContext* innermost_log_context = nullptr;

void write_log_line(const std::string& line) {
  static spdlog::logger logger = [] {
    spdlog::logger made("varve", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v");
    return made;
  }();
  logger.log(spdlog::level::info, spdlog::string_view_t(line.data(), line.size()));
}

std::string_view severity_name(Severity severity) {
  if (severity == Severity::kInfo) return "info";
  return severity == Severity::kWarning ? "warning" : "error";
}

// Whether it could end a line, drive a terminal, or reorder what is shown.
bool disturbs_a_log(utf8proc_int32_t point) {
  return point < 0x20 || (point >= 0x7f && point <= 0x9f) || (point >= 0x2028 && point <= 0x202e) ||
         (point >= 0x2066 && point <= 0x2069);
}

// With JSON's escapes. Outside quotes, quotes and backslashes stay as they are.
void append_for_log(std::string& line, std::string_view given, bool quoted) {
  const std::string masked = without_secrets(std::string(given));
  const std::string_view text = masked;
  if (quoted) line += '"';
  std::size_t at = 0;
  while (at < std::min(text.size(), kMaxLoggedBytes)) {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t size =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data() + at),
                         static_cast<utf8proc_ssize_t>(text.size() - at), &point);
    if (size <= 0) {
      line += "\\ufffd";
    } else if (point == '\n') {
      line += "\\n";
    } else if (disturbs_a_log(point)) {
      line += fmt::format("\\u{:04x}", point);
    } else {
      if (quoted && (point == '"' || point == '\\')) line += '\\';
      line += text.substr(at, size);
    }
    at += std::max<utf8proc_ssize_t>(size, 1);
  }
  if (at < text.size()) line += "...";
  if (quoted) line += '"';
}

bool is_plain_log_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return c > ' ' && c < 0x7f && c != '"' && c != '\\' && c != '=';
  });
}

void append_log_field(std::string& line, LogFormat format, const LogField& field) {
  const bool json = format == LogFormat::kJson;
  line += json ? fmt::format(",\"{}\":", field.name) : fmt::format(" {}=", field.name);
  append_for_log(line, field.value, !field.is_number && (json || !is_plain_log_word(field.value)));
}

}  // namespace

LogContext::LogContext(std::string_view name, std::string_view value)
    : name_(name), value_(value), outer_(std::exchange(innermost_log_context, this)) {}

LogContext::~LogContext() { innermost_log_context = outer_; }

std::string log_line(LogFormat format, Millis time, Severity severity, std::string_view message,
                     std::initializer_list<LogField> fields) {
  const bool json = format == LogFormat::kJson;
  const std::string when =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(time), absl::UTCTimeZone());
  std::string line =
      json ? fmt::format(R"({{"time":"{}","level":"{}","message":)", when, severity_name(severity))
           : fmt::format("{} {}: ", when, severity_name(severity));
  while (message.ends_with('\n')) message.remove_suffix(1);  // as other programs' lines do
  append_for_log(line, message, json);

  std::vector<std::string_view> names;
  for (const LogField& field : fields) {
    append_log_field(line, format, field);
    names.push_back(field.name);
  }
  for (const LogContext* scope = innermost_log_context; scope != nullptr; scope = scope->outer_) {
    if (scope->value_.empty() || std::ranges::find(names, scope->name_) != names.end()) continue;
    append_log_field(line, format, {scope->name_, scope->value_});
    names.push_back(scope->name_);
  }
  if (json) line += '}';
  return line;
}

void report(Severity severity, std::string_view message, std::initializer_list<LogField> fields) {
  if (severity < least_logged.load()) return;
  write_log_line(log_line(log_format(), system_clock().now(), severity, message, fields));
}

void announce(std::string_view message, std::initializer_list<LogField> fields) {
  std::string line;
  if (log_format() == LogFormat::kJson) {
    line = log_line(LogFormat::kJson, system_clock().now(), Severity::kInfo, message, fields);
  } else {
    append_for_log(line, message, false);
  }
  write_log_line(line);
}

void set_log_level(Severity least) { least_logged = least; }

void set_log_format(LogFormat format) { chosen_log_format = format; }

LogFormat log_format() { return chosen_log_format; }

}  // namespace varve
