#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "model/tuple.h"
#include "query/functions/numbers.h"
#include "query/results/accumulator.h"
#include "query/results/sort.h"

namespace varve::query {
namespace {

// Keeps each group's distinct values, and how often each came.
class Collector final : public Accumulator {
 public:
  using Accumulator::Accumulator;

  Status add(const VectorPtr& values, RowList groups, std::size_t /*count*/) override {
    VARVE_ASSIGN(const std::vector<Row> places, enter(values, groups));
    for (const Row place : places) ++counts_[place];
    return {};
  }

  Status absorb(const Accumulator& other, RowList groups, std::size_t /*count*/) override {
    const auto& part = static_cast<const Collector&>(other);
    for (std::size_t begin = 0; begin < part.entries_.size(); begin += kBatchRows) {
      const Columns entries = part.entries_.table().read(begin);
      std::vector<Row> ours(entries.rows);
      std::ranges::transform(entries.vectors[0]->words(), ours.begin(),
                             [&](std::int64_t group) { return groups[group]; });
      VARVE_ASSIGN(const std::vector<Row> places, enter(entries.vectors[1], ours));
      for (std::size_t i = 0; i < places.size(); ++i) counts_[places[i]] += part.counts_[begin + i];
      VARVE_TRY(budget().tick(entries.rows));
    }
    return {};
  }

  [[nodiscard]] std::size_t values_held() const override { return entries_.size(); }

  Result<Value> result(Row group) override {
    if (order_.empty()) VARVE_TRY(arrange());
    const RowList entries(order_.data() + starts_[group], order_.data() + starts_[group + 1]);
    VARVE_TRY(budget().tick(entries.size()));
    return summarize(entries);
  }

 private:
  Result<std::vector<Row>> enter(const VectorPtr& values, RowList groups) {
    Vector numbers;
    std::ranges::copy(groups, numbers.extend(ValueType::kLong, groups.size()).begin());
    VARVE_ASSIGN(std::vector<Row> places,
                 entries_.insert({groups.size(), {share(std::move(numbers)), values}}));
    VARVE_TRY(grow(counts_, entries_.size()));
    return places;
  }

  Status arrange() {
    constexpr std::array<SortKey, 2> kByGroupAndValue = {{{0}, {1}}};
    const std::size_t keys = element().aggregate == Aggregate::kCountDistinct ? 1 : 2;
    VARVE_ASSIGN(std::vector<Row> order,
                 sorted_rows(entries_.table(), std::span(kByGroupAndValue).first(keys), budget()));
    const auto groups = entries_.table()[0].words();
    VARVE_TRY(grow(starts_, groups[order.back()] + 2));
    for (const std::int64_t group : groups) ++starts_[group + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    order_ = std::move(order);
    return {};
  }

  [[nodiscard]] ValueView value(Row entry) const { return entries_.table()[1][entry]; }

  // The number of values up to and including each entry.
  [[nodiscard]] std::vector<std::size_t> running_counts(RowList entries) const {
    std::vector<std::size_t> totals;
    totals.reserve(entries.size());
    for (const Row entry : entries)
      totals.push_back((totals.empty() ? 0 : totals.back()) + counts_[entry]);
    return totals;
  }

  Result<Value> summarize(RowList entries) {
    const std::size_t count = std::min(element().count, entries.size());
    switch (element().aggregate) {
      case Aggregate::kCountDistinct:
        return long_value(std::ssize(entries));
      case Aggregate::kLeast:
        return as_tuple(entries.first(count));
      case Aggregate::kGreatest:
        return as_tuple(entries.last(count));
      case Aggregate::kMedian: {
        const auto totals = running_counts(entries);
        return Value(value(
            entries[std::ranges::upper_bound(totals, (totals.back() - 1) / 2) - totals.begin()]));
      }
      case Aggregate::kVariance:
      case Aggregate::kStddev:
        return spread(entries);
      case Aggregate::kRand:
        return draw(entries);
      default:
        return as_tuple(entries);
    }
  }

  [[nodiscard]] Result<Value> as_tuple(RowList entries) const {
    constexpr std::size_t kLargestTuple = kGiB;  // well within what a value's size can say
    std::vector<ValueView> items;
    std::size_t bytes = 0;
    for (const Row entry : entries) bytes += weight_of(items.emplace_back(value(entry)));
    VARVE_TRY(Charge(budget()).add(bytes));
    if (bytes > kLargestTuple) return fail(Code::kLimit, "a group's values take more than 1 GiB");
    return make_tuple_value(items);
  }

  [[nodiscard]] Result<Value> spread(RowList entries) const {
    long double count = 0;
    long double sum = 0;
    for (const Row entry : entries) {
      if (!is_number(value(entry).type())) return wrong_argument(value(entry), "a number");
      count += counts_[entry];
      sum += static_cast<long double>(as_double(value(entry))) * counts_[entry];
    }
    long double squares = 0;
    for (const Row entry : entries) {
      const long double distance = as_double(value(entry)) - sum / count;
      squares += distance * distance * counts_[entry];
    }
    const auto variance = static_cast<double>(squares / count);
    return Value(ValueView::real(element().aggregate == Aggregate::kStddev ? std::sqrt(variance)
                                                                           : variance));
  }

  Result<Value> draw(RowList entries) {
    VARVE_TRY(Charge(budget()).add(std::min(element().count, SIZE_MAX / 64) * sizeof(Value) / 2));
    if (!random_) random_.emplace(std::random_device()());
    const auto totals = running_counts(entries);
    std::uniform_int_distribution<std::size_t> pick(0, totals.back() - 1);
    std::vector<Row> drawn(element().count);
    for (Row& entry : drawn)
      entry = entries[std::ranges::upper_bound(totals, pick(*random_)) - totals.begin()];
    return as_tuple(drawn);
  }

  RowSet entries_{2, budget()};  // a group and a value
  std::vector<std::size_t> counts_;
  std::vector<Row> order_;
  std::vector<Row> starts_;  // by group: where in order_ it begins
  std::optional<std::minstd_rand> random_;
};

}  // namespace

std::unique_ptr<Accumulator> make_collector(const FindElement& element, Budget& budget) {
  return std::make_unique<Collector>(element, budget);
}

}  // namespace varve::query
