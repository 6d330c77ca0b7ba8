#include "db/stats_cache.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace varve {
namespace {

constexpr std::size_t kWindows = 64;
constexpr std::size_t kWindowRows = 32;
constexpr std::size_t kSampleValues = 256;
constexpr std::size_t kSampleTextBytes = 256;

// Chao's estimate of how many values there are in all, from how many were seen once and twice.
double extrapolate(const absl::flat_hash_map<std::uint64_t, std::uint32_t>& seen, double at_most) {
  double once = 0;
  double twice = 0;
  for (const auto& [hash, times] : seen) {
    once += times == 1 ? 1 : 0;
    twice += times == 2 ? 1 : 0;
  }
  const auto distinct = static_cast<double>(seen.size());
  if (once == distinct) return at_most;
  return std::min(at_most, distinct + once * (once - 1) / (2 * (twice + 1)));
}

Column thinned(std::vector<ValueView> values) {
  std::ranges::sort(values, [](ValueView a, ValueView b) { return a < b; });
  Column sample;
  const std::size_t size = std::min(values.size(), kSampleValues);
  for (std::size_t i = 0; i < size; ++i) {
    const ValueView v = values[(2 * i + 1) * values.size() / (2 * size)];
    const bool cut = v.type() == ValueType::kString || v.type() == ValueType::kBytes;
    sample.push_back(cut ? ValueView(v.type(), v.text().substr(0, kSampleTextBytes)) : v);
  }
  return sample;
}

AttributeStats summarize(const std::vector<Datoms>& windows, std::uint64_t datoms) {
  std::vector<ValueView> values;
  // Neighbours often share a value. They count once, or it would pass for a common one.
  absl::flat_hash_map<std::uint64_t, std::uint32_t> stretches_of;
  double stretches = 0;
  double entities = 0;
  for (const Datoms& window : windows) {
    for (std::size_t row = 0; row < window.size(); ++row) {
      values.push_back(window.v[row]);
      if (row == 0 || window.e[row] != window.e[row - 1]) ++entities;
      if (row > 0 && window.v[row] == window.v[row - 1]) continue;
      ++stretches;
      ++stretches_of[hash_value(window.v[row])];
    }
  }
  if (values.empty()) return {.datoms = datoms};
  const auto rows = static_cast<double>(values.size());
  const double all_stretches = static_cast<double>(datoms) * stretches / rows;
  const double distinct = values.size() >= datoms ? static_cast<double>(stretches_of.size())
                                                  : extrapolate(stretches_of, all_stretches);
  return {datoms, rows / entities, std::max(distinct, 1.0), thinned(std::move(values))};
}

}  // namespace

Result<std::shared_ptr<const AttributeStats>> StatsCache::get(const index::Indexes& indexes,
                                                              AttrId a) {
  VARVE_ASSIGN(const std::uint64_t datoms, indexes.estimate(index::Range::attribute(a), {}));
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = known_.find(a); known != known_.end()) {
      const auto [less, more] = std::minmax(datoms, known->second->datoms);
      if (more - less <= less / 4) return known->second;
    }
  }
  VARVE_ASSIGN(const std::vector<Datoms> windows, indexes.sample(a, kWindows, kWindowRows));
  auto stats = std::make_shared<const AttributeStats>(summarize(windows, datoms));
  const std::lock_guard lock(mutex_);
  return known_[a] = std::move(stats);
}

}  // namespace varve
