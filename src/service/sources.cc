#include "service/sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "edn/composite.h"
#include "edn/text.h"

namespace varve::service {
namespace {

std::string within(const std::string& origin, const std::string& place) {
  return origin.empty() || place.empty() ? origin + place : origin + ", " + place;
}

}  // namespace

Result<edn::Form> SourceReader::read(const Source& source) {
  if (source.composite) {
    auto form = edn::decode(source.bytes, max_nesting_);
    if (!form) form.error().place = within(source.origin, form.error().place);
    return form;
  }
  const std::uint32_t line = texts_.empty() ? source.start.line : next_line_;
  texts_.push_back({source.origin, source.start.line, line});
  next_line_ = line + static_cast<std::uint32_t>(std::ranges::count(source.bytes, '\n')) + 1;
  return located(edn::read(source.bytes, {max_nesting_, {line, source.start.column}}));
}

Error SourceReader::locate(Error error) const {
  constexpr std::string_view kLine = "line ";
  if (!error.place.starts_with(kLine)) return error;
  std::uint32_t line = 0;
  const char* const end = error.place.data() + error.place.size();
  const char* const rest = std::from_chars(error.place.data() + kLine.size(), end, line).ptr;
  for (const Text& text : texts_ | std::views::reverse) {
    if (line < text.shared_line) continue;
    error.place =
        within(text.origin, fmt::format("line {}{}", line - text.shared_line + text.own_line,
                                        std::string_view(rest, end)));
    break;
  }
  return error;
}

}  // namespace varve::service
