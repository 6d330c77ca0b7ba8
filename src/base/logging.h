#pragma once

#include <cstdint>
#include <string_view>

namespace varve {

enum class Severity : std::uint8_t { kInfo, kWarning, kError };

// Writes one line to standard error. Threads: any.
void report(Severity severity, std::string_view message);

// Drops lines below `least`, which starts as kWarning.
void set_log_level(Severity least);

}  // namespace varve
