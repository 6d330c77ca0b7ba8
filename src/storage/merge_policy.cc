#include "storage/merge_policy.h"

#include <algorithm>

namespace varve::storage {
namespace {

using Sizes = index::Run::Sizes;

// A busy database's runs below this size count as equals, so that they form one tier.
constexpr std::uint64_t kTinyRows = 1024;

bool is_due(const Sizes& run, std::uint64_t rows, std::uint64_t rows_after,
            std::uint64_t tombstones_after, Pace pace) {
  if (pace == Pace::kBusy) return rows * 3 <= rows_after;
  // Until they meet, the present pays for both a retracted datom and its tombstone.
  const bool much_retracted = tombstones_after > 0 && run.live <= 16 * tombstones_after;
  return rows <= (much_retracted ? 64 : 4) * rows_after;
}

}  // namespace

std::optional<std::size_t> first_to_merge(std::span<const Sizes> runs, Pace pace) {
  std::optional<std::size_t> first;
  std::uint64_t rows_after = 0;
  std::uint64_t tombstones_after = 0;
  for (std::size_t i = runs.size(); i-- > 0;) {
    const std::uint64_t rows = std::max(runs[i].total(), pace == Pace::kBusy ? kTinyRows : 1);
    if (is_due(runs[i], rows, rows_after, tombstones_after, pace)) first = i;
    rows_after += rows;
    tombstones_after += runs[i].tombstones;
  }
  return first;
}

}  // namespace varve::storage
