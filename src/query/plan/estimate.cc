#include "query/plan/estimate.h"

#include <algorithm>
#include <cmath>

#include "db/stats.h"
#include "index/node.h"

namespace varve::query {
namespace {

constexpr double kScanCost = 2;    // to read a datom in passing
constexpr double kRowCost = 3;     // to pass a row on
constexpr double kMergeCost = 8;   // to find an entity in a slice
constexpr double kSeekCost = 200;  // to move a cursor
constexpr double kCallCost = 20;
constexpr double kLeafCost = 1000;        // to reach a leaf that the processor's caches lack
constexpr double kCachedDatoms = 50'000;  // fewer stay in those caches

bool within(ValueView value, const Pattern& pattern) {
  return (!pattern.low || value >= pattern.low->value.view()) &&
         (!pattern.high || value <= pattern.high->value.view());
}

// The share of datoms that have the value `v`, or else one in the pattern's range.
double sampled_share(const AttributeStats& stats, const Pattern& pattern,
                     std::optional<ValueView> v) {
  double hits = 0;
  for (std::size_t row = 0; row < stats.sample.size(); ++row) {
    hits += (v ? stats.sample[row] == *v : within(stats.sample[row], pattern)) ? 1 : 0;
  }
  const double share =
      std::max(hits, 0.5) / std::max(1.0, static_cast<double>(stats.sample.size()));
  return v && hits < 2 ? std::min(share, 1 / std::max(1.0, stats.distinct_values)) : share;
}

// Fills in the matches of a pattern that has an attribute and no constant entity.
Status measure_values(const Clause& clause, const AttributeStats& stats, PatternSizes& sizes) {
  const Pattern& pattern = *clause.as<Pattern>();
  std::optional<Value> stored;
  if (clause.terms[kV].is_constant()) {
    stored = stored_value(pattern.db->schema(), *pattern.attribute, clause.terms[kV].value);
  } else if (!pattern.low && !pattern.high) {
    return {};
  }
  const std::optional<ValueView> v = stored;
  const index::Range range = range_for(pattern, *pattern.attribute, std::nullopt, v);
  if (range.order == index::Order::kAevt) {
    sizes.matches *= sampled_share(stats, pattern, v);
    return {};
  }
  VARVE_ASSIGN(const std::uint64_t count, v&& pattern.unique ? 1 : pattern.db->estimate(range));
  sizes.matches = sizes.scanned = std::max(0.5, static_cast<double>(count));
  return {};
}

Result<bool> refs_ascend(const Pattern& pattern) {
  constexpr std::size_t kPlacesTried = 8;
  VARVE_ASSIGN(const std::vector<Datoms> windows,
               pattern.db->indexes().sample(pattern.attribute->id, kPlacesTried, kPlacesTried));
  const auto ascends = [](const Datoms& window) {
    return std::ranges::is_sorted(window.v.words());
  };
  return 4 * std::ranges::count_if(windows, ascends) >= 3 * std::ssize(windows);
}

Status measure_attribute(const Clause& clause, PatternSizes& sizes) {
  const Pattern& pattern = *clause.as<Pattern>();
  VARVE_ASSIGN(const auto stats, pattern.db->stats(pattern.attribute->id));
  const double versions =
      std::max(1.0, sizes.datoms / std::max(1.0, static_cast<double>(stats->datoms)));
  const double per_entity =
      std::max(1.0, stats->values_per_entity) * (pattern.db->is_history() ? versions : 1);
  sizes.domains[kE] = std::max(1.0, sizes.datoms / per_entity);
  sizes.domains[kA] = 1;
  sizes.domains[kV] =
      pattern.unique ? sizes.datoms : std::clamp(stats->distinct_values, 1.0, sizes.datoms);
  if (pattern.attribute->type == ValueType::kRef && sizes.datoms > kCachedDatoms &&
      clause.terms[kE].is_variable() && clause.terms[kV].is_variable()) {
    VARVE_ASSIGN(sizes.refs_ascend, refs_ascend(pattern));
  }
  if (!clause.terms[kE].is_constant()) return measure_values(clause, *stats, sizes);
  sizes.matches = sizes.scanned = per_entity;
  return {};
}

// The cost of reading the pattern's datoms for one row.
double seek_cost(const Clause& clause, const PatternSizes& sizes, const VarSet& bound) {
  const Pattern& pattern = *clause.as<Pattern>();
  const auto& terms = clause.terms;
  const Attribute* attribute = pattern.attribute;
  double read = sizes.scanned;
  if (terms[kE].is_in(bound)) read = sizes.datoms / sizes.domains[kE];
  if (terms[kA].is_in(bound)) read /= sizes.domains[kA];
  if (terms[kV].is_known(bound) && attribute != nullptr) {
    if (terms[kE].is_known(bound)) {
      read = 1;
    } else if (terms[kV].is_variable() &&
               (attribute->indexed() || attribute->type == ValueType::kRef)) {
      read = sizes.datoms / sizes.domains[kV];
    }
  }
  const bool one_range = terms[kE].is_known(bound) || terms[kA].is_known(bound);
  return (one_range ? 1 : sizes.domains[kA]) * kSeekCost + read * kScanCost;
}

// A row's share of the cost of reaching leaves, when `rows` of them spread over the attribute.
double leaf_cost(const PatternSizes& sizes, double rows) {
  const double leaves = std::max(0.0, sizes.datoms - kCachedDatoms) / index::kLeafRows;
  return kLeafCost * std::min(1.0, leaves / std::max(1.0, rows));
}

}  // namespace

Result<PatternSizes> measure_pattern(const Clause& clause) {
  const Pattern& pattern = *clause.as<Pattern>();
  PatternSizes sizes{.domains = {1, 1, 1, 1, 1}};
  if (pattern.impossible) return sizes;
  const Db& db = *pattern.db;
  VARVE_ASSIGN(
      const std::uint64_t datoms,
      db.estimate(pattern.attribute != nullptr ? index::Range::attribute(pattern.attribute->id)
                                               : index::Range()));
  sizes.datoms = sizes.matches = sizes.scanned = std::max(1.0, static_cast<double>(datoms));
  const double spread = std::max(1.0, sizes.datoms / kUnknownFanout);
  sizes.domains = {spread, static_cast<double>(db.schema().attributes().size()), spread,
                   static_cast<double>(db.basis() + 1), db.is_history() ? 2.0 : 1.0};
  if (pattern.attribute != nullptr) {
    VARVE_TRY(measure_attribute(clause, sizes));
  } else if (clause.terms[kE].is_constant()) {
    sizes.matches = sizes.scanned = kUnknownFanout;
  } else if (clause.terms[kV].is_constant()) {
    sizes.matches /= spread;
  }
  for (const Place place : {kTx, kAdded}) {
    if (clause.terms[place].is_constant()) sizes.matches /= sizes.domains[place];
  }
  return sizes;
}

Estimate estimate_pattern(const Clause& clause, const PatternSizes& sizes, const Outlook& before) {
  const Pattern& pattern = *clause.as<Pattern>();
  if (pattern.impossible) return {Method::kSeek};
  double rows = before.rows * sizes.matches;
  for (std::size_t place = 0; place < kPlaces; ++place) {
    const Term& term = clause.terms[place];
    if (term.is_in(before.bound)) rows /= std::max(sizes.domains[place], before.domains[term.var]);
  }
  // An estimate of one row may well be a few, and each would repeat a whole scan.
  const double seeks = before.bound.any() ? std::max(before.rows, 3.0) : before.rows;
  const Term& key = clause.terms[clause.terms[kE].is_in(before.bound) ? kE : kV];
  const bool in_order = key.is_in(before.clustered);
  const double reaching =
      key.is_in(before.bound) ? leaf_cost(sizes, in_order ? before.rows : 1) : 0;
  Estimate best{Method::kSeek, rows, seeks * (seek_cost(clause, sizes, before.bound) + reaching)};
  const auto consider = [&](Method method, double cost) {
    if (cost < best.cost) best = {method, rows, cost};
  };
  const double together = std::clamp<double>(before.rows, 1, in_order ? HUGE_VAL : kBatchRows);
  if (&key == &clause.terms[kV] && key.is_in(before.bound) && sizes.datoms > kCachedDatoms &&
      pattern.attribute != nullptr && pattern.attribute->type == ValueType::kRef) {
    const double reading = sizes.datoms / sizes.domains[kV] * kScanCost;
    consider(Method::kSeek,
             kSeekCost + before.rows * (kSeekCost / 4 + leaf_cost(sizes, together) + reading));
  }
  if (clause.terms[kE].is_in(before.bound) && pattern.attribute != nullptr) {
    // At worst, a merge seeks each entity, and does so in order.
    const double finding = std::min(kSeekCost / 2, (in_order ? 1 : kMergeCost) +
                                                       sizes.datoms / together / kMergeCost) +
                           leaf_cost(sizes, together);
    const double reading = sizes.datoms / sizes.domains[kE] * kScanCost;
    consider(Method::kMerge, kSeekCost + before.rows * (finding + reading));
  }
  consider(Method::kHash, seek_cost(clause, sizes, {}) + 10 * kSeekCost +
                              (2 * sizes.matches + before.rows) * kHashCost);
  best.cost += rows * kRowCost;
  return best;
}

VarSet clustered_by(const Clause& clause, const PatternSizes& sizes, const Outlook& before) {
  const Pattern& pattern = *clause.as<Pattern>();
  if (pattern.attribute == nullptr || sizes.datoms <= kCachedDatoms) return {};
  const Term& e = clause.terms[kE];
  const Term& v = clause.terms[kV];
  const bool leads = before.rows <= 1 && (clause.variables & before.bound).none() &&
                     (v.is_constant() || order_read(pattern, {}) == index::Order::kAevt);
  VarSet clustered;
  if (leads && e.is_variable()) clustered.set(e.var);
  if (sizes.refs_ascend && (leads || (clause.variables & before.clustered).any())) {
    clustered.set(e.var).set(v.var);
  }
  return clustered & ~before.bound;
}

Estimate estimate_call(const Clause& clause, const Outlook& before) {
  const Call& call = *clause.as<Call>();
  double share = call.shape.many ? kUnknownFanout : 1;
  if (clause.terms.empty() && !call.in_range) {
    const auto holds = call.function->comparison;
    share = holds && !holds->less && !holds->greater ? 0.1 : 0.5;
  }
  if ((variables_of(clause.terms) & before.bound).any()) share *= 0.1;
  const double each = call.db != nullptr          ? kSeekCost
                      : call.function->comparison ? kRowCost
                                                  : kCallCost;
  return {Method::kCall, before.rows * share, before.rows * each};
}

Estimate estimate_data(const Clause& clause, const Outlook& before) {
  const auto size = static_cast<double>(clause.as<Data>()->rows->size());
  double domain = 1;
  for (const Term& term : clause.terms) {
    if (term.is_in(before.bound)) domain = std::max({domain, size, before.domains[term.var]});
  }
  const double rows = before.rows * size / domain;
  return {Method::kData, rows, (size + before.rows) * kHashCost + rows * kRowCost};
}

Estimate estimate_rule(const Clause& clause, const Relation* relation, const Outlook& before) {
  const std::size_t given = known_places(clause, before.bound).count();
  const bool all_given = given == clause.terms.size();
  const double guess = given == 0 ? std::pow(kUnknownFanout, 4) : kUnknownFanout;
  double answers = relation != nullptr ? relation->answers : guess;
  const double cost = relation != nullptr ? relation->cost : guess * kHashCost;
  if (all_given) answers = clause.as<Invocation>()->negated ? 0.5 : std::min(answers, 0.5);
  const double demands = (clause.variables & before.bound).any() ? before.rows : 1;
  const double rows = before.rows * answers;
  return {relation != nullptr ? Method::kRule : Method::kRecursion, rows,
          demands * cost + before.rows * 2 * kHashCost + rows * kRowCost};
}

}  // namespace varve::query
