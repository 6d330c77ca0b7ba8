#include "query/results/aggregate.h"

#include <fmt/core.h>

#include <algorithm>

#include "edn/text.h"
#include "query/functions/numbers.h"
#include "query/results/accumulator.h"

namespace varve::query {

namespace {

class Counter final : public Accumulator {
 public:
  using Accumulator::Accumulator;

  Status add(const VectorPtr& /*values*/, RowList groups, std::size_t count) override {
    VARVE_TRY(grow(counts_, count));
    for (const Row group : groups) ++counts_[group];
    return {};
  }
  Status absorb(const Accumulator& other, RowList groups, std::size_t count) override {
    VARVE_TRY(grow(counts_, count));
    const std::int64_t* more = static_cast<const Counter&>(other).counts_.data();
    for (const Row group : groups) counts_[group] += *more++;
    return {};
  }
  Result<Value> result(Row group) override { return long_value(counts_[group]); }

 private:
  std::vector<std::int64_t> counts_;
};

class Extremum final : public Accumulator {
 public:
  using Accumulator::Accumulator;

  Status add(const VectorPtr& values, RowList groups, std::size_t count) override {
    VARVE_TRY(grow(best_, count));
    for (std::size_t row = 0; row < groups.size(); ++row) {
      VARVE_TRY(consider((*values)[row], best_[groups[row]]));
    }
    return {};
  }
  Status absorb(const Accumulator& other, RowList groups, std::size_t count) override {
    VARVE_TRY(grow(best_, count));
    const std::optional<Value>* more = static_cast<const Extremum&>(other).best_.data();
    for (const Row group : groups) VARVE_TRY(consider(**more++, best_[group]));
    return {};
  }
  Result<Value> result(Row group) override { return best_[group].value_or(Value()); }

 private:
  Status consider(ValueView value, std::optional<Value>& best) {
    if (best && !(greatest_ ? sorts_before(*best, value) : sorts_before(value, *best))) return {};
    return replace(best, value);
  }

  const bool greatest_ = element().aggregate == Aggregate::kMax;
  std::vector<std::optional<Value>> best_;
};

std::unique_ptr<Accumulator> make_accumulator(const FindElement& element, Budget& budget) {
  switch (element.aggregate) {
    case Aggregate::kNone:
      return nullptr;
    case Aggregate::kCount:
      return std::make_unique<Counter>(element, budget);
    case Aggregate::kSum:
    case Aggregate::kAvg:
      return make_adder(element, budget);
    case Aggregate::kMin:
    case Aggregate::kMax:
      return std::make_unique<Extremum>(element, budget);
    default:
      return make_collector(element, budget);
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

Aggregator::Aggregator(std::span<const FindElement> find, const VarSet& keys, Budget& budget)
    : find_(find), keys_(members(keys)), budget_(budget), groups_(keys_.size(), budget) {
  for (const FindElement& element : find)
    accumulators_.push_back(make_accumulator(element, budget));
}

Aggregator::~Aggregator() = default;

Status Aggregator::add(const Batch& batch) {
  Columns keys{keys_.empty() ? 1 : batch.rows};
  for (const Var key : keys_) keys.vectors.push_back(batch.columns[key]);
  VARVE_ASSIGN(std::vector<Row> groups, groups_.insert(keys));
  groups.resize(batch.rows);
  for (std::size_t i = 0; i < find_.size(); ++i) {
    if (!accumulators_[i]) continue;
    const VectorPtr& values = batch.columns[find_[i].var];
    VARVE_TRY(in_element(accumulators_[i]->add(values, groups, groups_.size()), find_[i]));
  }
  return {};
}

Status Aggregator::absorb(const Aggregator& part) {
  std::vector<Row> groups;
  while (groups.size() < part.keys().size()) {
    VARVE_ASSIGN(const std::vector<Row> places, groups_.insert(part.keys().read(groups.size())));
    groups.insert(groups.end(), places.begin(), places.end());
    VARVE_TRY(budget_.tick(places.size()));
  }
  for (std::size_t i = 0; i < find_.size(); ++i) {
    if (!accumulators_[i]) continue;
    VARVE_TRY(in_element(accumulators_[i]->absorb(*part.accumulators_[i], groups, groups_.size()),
                         find_[i]));
  }
  return {};
}

std::size_t Aggregator::size() const {
  std::size_t size = groups_.size();
  for (const auto& accumulator : accumulators_) {
    if (accumulator) size = std::max(size, accumulator->values_held());
  }
  return size;
}

Result<Value> Aggregator::result(std::size_t element, Row group) {
  return in_element(accumulators_[element]->result(group), find_[element]);
}

}  // namespace varve::query
