#pragma once

#include <cstdint>
#include <string_view>

namespace varve {

// kNone is only for set_log_level, and drops every line.
enum class Severity : std::uint8_t { kInfo, kWarning, kError, kNone };

// Writes one line to standard error. Threads: any.
void report(Severity severity, std::string_view message);

// Drops lines below `least`, which starts as kWarning.
void set_log_level(Severity least);

}  // namespace varve
