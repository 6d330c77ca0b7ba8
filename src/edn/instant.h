#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace varve::edn {

// RFC 3339, or a prefix of it ("2026-03", "2026-03-01T09:30"). No offset means UTC.
std::optional<Millis> parse_instant(std::string_view text);
// "2026-03-01T09:30:00.000Z"
std::string format_instant(Millis instant);

}  // namespace varve::edn
