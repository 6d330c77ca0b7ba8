#include "query/results/aggregate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "edn/text.h"
#include "model/tuple.h"
#include "query/functions/numbers.h"
#include "query/results/sort.h"

namespace varve::query {

// Computes one aggregate for every group.
class Accumulator {
 public:
  Accumulator(const FindElement& element, Budget& budget)
      : element_(element), budget_(budget), charge_(budget) {}
  Accumulator(const Accumulator&) = delete;
  Accumulator& operator=(const Accumulator&) = delete;
  virtual ~Accumulator() = default;

  // `groups` has each value's group, of `count` so far.
  virtual Status add(const VectorPtr& values, RowList groups, std::size_t count) = 0;
  // Called for each group in turn.
  virtual Result<Value> result(Row group) = 0;

 protected:
  template <typename State>
  Status grow(std::vector<State>& states, std::size_t count) {
    VARVE_TRY(charge_.add((count - states.size()) * 2 * sizeof(State)));
    states.resize(count);
    return {};
  }
  Status charge(std::size_t bytes) { return charge_.add(bytes); }
  [[nodiscard]] const FindElement& element() const { return element_; }
  [[nodiscard]] Budget& budget() const { return budget_; }

 private:
  const FindElement& element_;
  Budget& budget_;
  Charge charge_;
};

namespace {

class Counter final : public Accumulator {
 public:
  using Accumulator::Accumulator;

  Status add(const VectorPtr& /*values*/, RowList groups, std::size_t count) override {
    VARVE_TRY(grow(counts_, count));
    for (const Row group : groups) ++counts_[group];
    return {};
  }
  Result<Value> result(Row group) override { return long_value(counts_[group]); }

 private:
  std::vector<std::int64_t> counts_;
};

// Each kind of number has its own total, so that the order of rows cannot cause an overflow.
class Adder final : public Accumulator {
 public:
  using Accumulator::Accumulator;

  Status add(const VectorPtr& values, RowList groups, std::size_t count) override {
    VARVE_TRY(grow(totals_, count));
    for (std::size_t row = 0; row < groups.size(); ++row) {
      const ValueView value = (*values)[row];
      Total& total = totals_[groups[row]];
      ++total.count;
      if (value.type() == ValueType::kLong) {
        total.longs += value.word();
      } else if (value.type() == ValueType::kDouble) {
        total.doubles += value.as_double();
        total.has_doubles = true;
      } else if (is_big_number(value.type())) {
        VARVE_ASSIGN(total.big, total.big.plus(Decimal::of(value)));
        total.big_type = std::max(total.big_type, value.type());
      } else {
        return wrong_argument(value, "a number");
      }
    }
    return {};
  }

  Result<Value> result(Row group) override {
    const Total& total = totals_[group];
    const bool averages = element().aggregate == Aggregate::kAvg;
    const bool has_big = total.big_type != ValueType::kNil;
    if (averages || total.has_doubles) {
      const long double sum = total.doubles + static_cast<long double>(total.longs) +
                              (has_big ? total.big.to_double() : 0.0);
      return Value(ValueView::real(static_cast<double>(averages ? sum / total.count : sum)));
    }
    if (total.longs < INT64_MIN || total.longs > INT64_MAX) {
      return fail(Code::kInvalid, "the sum does not fit a long", {}, "use bigint or double");
    }
    const auto longs = static_cast<std::int64_t>(total.longs);
    if (!has_big) return long_value(longs);
    VARVE_ASSIGN(const Decimal sum, total.big.plus(Decimal(longs)));
    return total.big_type == ValueType::kBigint ? sum.to_bigint() : sum.to_bigdec();
  }

 private:
  struct Total {
    __int128 longs = 0;
    long double doubles = 0;
    Decimal big;
    std::int64_t count = 0;
    ValueType big_type = ValueType::kNil;
    bool has_doubles = false;
  };

  std::vector<Total> totals_;
};

class Extremum final : public Accumulator {
 public:
  using Accumulator::Accumulator;

  Status add(const VectorPtr& values, RowList groups, std::size_t count) override {
    VARVE_TRY(grow(best_, count));
    const bool greatest = element().aggregate == Aggregate::kMax;
    for (std::size_t row = 0; row < groups.size(); ++row) {
      const ValueView value = (*values)[row];
      std::optional<Value>& best = best_[groups[row]];
      if (best && !(greatest ? sorts_before(*best, value) : sorts_before(value, *best))) continue;
      const std::size_t held = best ? weight_of(*best) : 0;
      VARVE_TRY(charge(std::max(weight_of(value), held) - held));
      best = Value(value);
    }
    return {};
  }
  Result<Value> result(Row group) override { return best_[group].value_or(Value()); }

 private:
  std::vector<std::optional<Value>> best_;
};

// Keeps each group's distinct values, and how often each came.
class Collector final : public Accumulator {
 public:
  using Accumulator::Accumulator;

  Status add(const VectorPtr& values, RowList groups, std::size_t /*count*/) override {
    Vector numbers;
    std::ranges::copy(groups, numbers.extend(ValueType::kLong, groups.size()).begin());
    VARVE_ASSIGN(const std::vector<Row> places,
                 entries_.insert({groups.size(), {share(std::move(numbers)), values}}));
    VARVE_TRY(grow(counts_, entries_.size()));
    for (const Row place : places) ++counts_[place];
    return {};
  }

  Result<Value> result(Row group) override {
    if (group == 0) {
      constexpr std::array<SortKey, 2> kByGroupAndValue = {{{0}, {1}}};
      const std::size_t keys = element().aggregate == Aggregate::kCountDistinct ? 1 : 2;
      VARVE_ASSIGN(
          order_, sorted_rows(entries_.table(), std::span(kByGroupAndValue).first(keys), budget()));
      rest_ = order_;
    }
    const auto groups = entries_.table()[0].words();
    const auto end = std::ranges::find_if(rest_, [&](Row entry) { return groups[entry] != group; });
    const RowList entries(rest_.begin(), end);
    rest_ = rest_.subspan(entries.size());
    VARVE_TRY(budget().tick(entries.size()));
    return summarize(entries);
  }

 private:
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
  RowList rest_;  // of order_: the groups still to come
  std::optional<std::minstd_rand> random_;
};

std::unique_ptr<Accumulator> make_accumulator(const FindElement& element, Budget& budget) {
  switch (element.aggregate) {
    case Aggregate::kNone:
      return nullptr;
    case Aggregate::kCount:
      return std::make_unique<Counter>(element, budget);
    case Aggregate::kSum:
    case Aggregate::kAvg:
      return std::make_unique<Adder>(element, budget);
    case Aggregate::kMin:
    case Aggregate::kMax:
      return std::make_unique<Extremum>(element, budget);
    default:
      return std::make_unique<Collector>(element, budget);
  }
}

template <typename V>
Result<V> in_element(Result<V> result, const FindElement& element) {
  if (!result && result.error().code == Code::kInvalid) {
    Error& error = result.error();
    error.cause = fmt::format("in {}, {}", edn::excerpt(*element.form), error.cause);
    error.place = place_of(*element.form);
  }
  return result;
}

}  // namespace

Aggregator::Aggregator(std::span<const FindElement> find, Budget& budget)
    : find_(find),
      budget_(budget),
      groups_(std::ranges::count(find, Aggregate::kNone, &FindElement::aggregate), budget) {
  for (const FindElement& element : find)
    accumulators_.push_back(make_accumulator(element, budget));
}

Aggregator::~Aggregator() = default;

Status Aggregator::add(const Columns& rows) {
  Columns keys{rows.rows};
  for (std::size_t i = 0; i < find_.size(); ++i) {
    if (!accumulators_[i]) keys.vectors.push_back(rows.vectors[i]);
  }
  if (keys.vectors.empty()) keys.rows = 1;
  VARVE_ASSIGN(std::vector<Row> groups, groups_.insert(keys));
  groups.resize(rows.rows);
  for (std::size_t i = 0; i < find_.size(); ++i) {
    if (!accumulators_[i]) continue;
    VARVE_TRY(in_element(accumulators_[i]->add(rows.vectors[i], groups, groups_.size()), find_[i]));
  }
  return {};
}

Status Aggregator::finish(const std::function<Status(const Columns&)>& take) {
  for (Row begin = 0; begin < groups_.size(); begin += kBatchRows) {
    const Columns keys = groups_.table().read(begin);
    Columns out{keys.rows};
    auto key = keys.vectors.begin();
    for (std::size_t i = 0; i < find_.size(); ++i) {
      Vector results;
      for (Row group = begin; accumulators_[i] && group < begin + keys.rows; ++group) {
        VARVE_ASSIGN(const Value value, in_element(accumulators_[i]->result(group), find_[i]));
        results.push_back(value);
        VARVE_TRY(Charge(budget_).add(results.text_bytes()));
      }
      out.vectors.push_back(accumulators_[i] ? share(std::move(results)) : *key++);
    }
    VARVE_TRY(take(out));
  }
  return {};
}

}  // namespace varve::query
