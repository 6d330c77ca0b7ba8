#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace varve {

// kNone is only for set_log_level, and drops every line.
enum class Severity : std::uint8_t { kInfo, kWarning, kError, kNone };

enum class LogFormat : std::uint8_t { kText, kJson };

// The name is a literal in lower snake case, other than "time", "level" and "message".
struct LogField {
  LogField(std::string_view called, std::string_view text) : name(called), value(text) {}
  LogField(std::string_view called, std::integral auto number)
      : name(called), value(std::to_string(number)), is_number(true) {}

  std::string_view name;
  std::string value;
  bool is_number = false;
};

// Writes one line to standard error. The message and the values may be anybody's bytes: they are
// escaped, and cut at 8 KiB each. They must hold no secret. Threads: any.
void report(Severity severity, std::string_view message,
            std::initializer_list<LogField> fields = {});

// The same for a line that scripts wait for, such as "listening on ...". No level drops it, and as
// text it is the bare message.
void announce(std::string_view message, std::initializer_list<LogField> fields = {});

// While it lives, lines from this thread that lack the field get it, unless the value is empty.
// Cheap. Ownership: both texts must outlive it.
class LogContext {
 public:
  LogContext(std::string_view name, std::string_view value);
  LogContext(const LogContext&) = delete;
  LogContext& operator=(const LogContext&) = delete;
  ~LogContext();

 private:
  friend std::string log_line(LogFormat format, Millis time, Severity severity,
                              std::string_view message, std::initializer_list<LogField> fields);

  std::string_view name_;
  std::string_view value_;
  const LogContext* outer_;
};

// What report() writes, without the line's end.
std::string log_line(LogFormat format, Millis time, Severity severity, std::string_view message,
                     std::initializer_list<LogField> fields);

// Drops lines below `least`, which starts as kWarning.
void set_log_level(Severity least);
// It starts as kText.
void set_log_format(LogFormat format);
LogFormat log_format();

}  // namespace varve
