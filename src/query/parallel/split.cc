#include "query/parallel/split.h"

#include <algorithm>

#include "query/parallel/helpers.h"

namespace varve::query {
namespace {

// Enough that threads end at about the same time, and few enough to keep batches full.
constexpr std::size_t kMorselsAThread = 12;

bool takes_rows_alone(const Step& step) {
  using enum Method;
  return std::ranges::count(std::array{kSeek, kMerge, kHash, kData, kCall}, step.method) > 0;
}

// The pattern of a first step that reads all of an attribute in order of entity.
const Pattern* scanned_pattern(const Step& step) {
  const Pattern* pattern = step.method == Method::kSeek ? step.clause->as<Pattern>() : nullptr;
  if (pattern == nullptr || pattern->attribute == nullptr || pattern->impossible) return nullptr;
  const auto& terms = step.clause->terms;
  if (terms[kE].is_constant() || step.outputs.empty()) return nullptr;
  return order_read(*pattern, known_places(*step.clause, {})) == index::Order::kAevt ? pattern
                                                                                     : nullptr;
}

// About `count` spans that cover every entity, with equally many of the attribute's datoms.
Result<std::vector<EntitySpan>> even_spans(const Pattern& pattern, std::size_t count) {
  VARVE_ASSIGN(const std::vector<Datoms> samples,
               pattern.db->indexes().sample(pattern.attribute->id, count, 1));
  std::vector<EntityId> starts;
  for (const Datoms& sample : samples)
    starts.insert(starts.end(), sample.e.begin(), sample.e.end());
  std::ranges::sort(starts);
  starts.erase(std::ranges::unique(starts).begin(), starts.end());
  std::vector<EntitySpan> spans = {{index::kLeastEntity, index::kGreatestEntity}};
  for (std::size_t i = 1; i < starts.size(); ++i) {
    spans.back().last = EntityId{raw(starts[i]) - 1};
    spans.push_back({starts[i], index::kGreatestEntity});
  }
  return spans;
}

}  // namespace

Result<std::optional<Split>> split_plan(const Plan& plan, const Limits& limits,
                                        const Tuning& tuning) {
  if (plan.cost < tuning.parallel_cost) return std::nullopt;
  const std::size_t cores = Helpers::most_threads();
  const std::size_t allowed = limits.max_query_threads;
  Split split{.threads = allowed == 0 ? cores : std::min(allowed, std::max<std::size_t>(cores, 2))};
  split.end = std::ranges::find_if_not(plan.steps, takes_rows_alone) - plan.steps.begin();
  if (split.threads == 1 || split.end == 0) return std::nullopt;
  const auto morsels = static_cast<double>(split.threads * kMorselsAThread);

  if (const Pattern* pattern = scanned_pattern(plan.steps[0])) {
    VARVE_ASSIGN(const std::uint64_t datoms,
                 pattern->db->estimate(index::Range::attribute(pattern->attribute->id)));
    if (static_cast<double>(datoms) >= morsels * tuning.morsel_rows) {
      VARVE_ASSIGN(split.spans, even_spans(*pattern, split.threads * kMorselsAThread));
      return split;
    }
  }
  for (split.begin = 1; split.begin <= split.end; ++split.begin) {
    const double rows = plan.steps[split.begin - 1].rows / morsels;
    if (rows < tuning.morsel_rows) continue;
    split.morsel_rows = static_cast<std::size_t>(std::clamp<double>(rows, 1, kBatchRows));
    return split;
  }
  return std::nullopt;
}

}  // namespace varve::query
