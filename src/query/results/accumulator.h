#pragma once

#include <memory>
#include <vector>

#include "query/data/table.h"
#include "query/syntax/program.h"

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
  // Adds all that `part`, which is for the same element, was given. `groups` has each of its
  // groups.
  virtual Status absorb(const Accumulator& part, RowList groups, std::size_t count) = 0;
  // Once all is added. A value that does not suit the aggregate fails only here, since its group
  // may yet be dropped.
  virtual Result<Value> result(Row group) = 0;
  // Where that is not bounded by the number of groups.
  [[nodiscard]] virtual std::size_t values_held() const { return 0; }

 protected:
  template <typename State>
  Status grow(std::vector<State>& states, std::size_t count) {
    VARVE_TRY(charge_.add((count - states.size()) * 2 * sizeof(State)));
    states.resize(count);
    return {};
  }
  // Makes `held` a copy of `value`, which is charged for in place of what it was.
  Status replace(std::optional<Value>& held, ValueView value) {
    VARVE_TRY(charge_.add(weight_of(value)));
    if (held) charge_.remove(weight_of(*held));
    held.emplace(value);
    return {};
  }
  [[nodiscard]] const FindElement& element() const { return element_; }
  [[nodiscard]] Budget& budget() const { return budget_; }

 private:
  const FindElement& element_;
  Budget& budget_;
  Charge charge_;
};

// For sum and avg.
std::unique_ptr<Accumulator> make_adder(const FindElement& element, Budget& budget);
// For the aggregates that need all of a group's values at once.
std::unique_ptr<Accumulator> make_collector(const FindElement& element, Budget& budget);

}  // namespace varve::query
