#include "journal/segment.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace varve::journal {
namespace {

// The first two numbers in `text`, or zeros. A name is valid if they print back as that name.
std::array<std::uint64_t, 2> numbers_in(std::string_view text) {
  std::array<std::uint64_t, 2> numbers{};
  for (std::uint64_t& number : numbers) {
    text.remove_prefix(std::min(text.find_first_of("0123456789"), text.size()));
    const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
    text.remove_prefix(end - text.data());
  }
  return numbers;
}

}  // namespace

std::optional<SegmentName> SegmentName::parse(std::string_view text) {
  const auto [first, last] = numbers_in(text);
  SegmentName name{.first = LogIndex{first}};
  if (last >= first) name.last = LogIndex{last};
  if (first == 0 || name.text() != text) return std::nullopt;
  return name;
}

std::string SegmentName::text() const {
  if (!last) return fmt::format("edits_inprogress_{:019}", std::to_underlying(first));
  return fmt::format("edits_{:019}-{:019}", std::to_underlying(first), std::to_underlying(*last));
}

std::string SegmentName::path_in(const std::string& folder) const { return folder + "/" + text(); }

std::optional<PurgeMark> PurgeMark::parse(std::string_view text) {
  const auto [through, epoch] = numbers_in(text);
  const PurgeMark mark{.through = LogIndex{through}, .epoch = epoch};
  if (mark.text() != text) return std::nullopt;
  return mark;
}

std::string PurgeMark::text() const {
  return fmt::format("purged_{:019}.epoch={}", std::to_underlying(through), epoch);
}

std::string PurgeMark::path_in(const std::string& folder) const { return folder + "/" + text(); }

}  // namespace varve::journal
