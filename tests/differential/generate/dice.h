#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>
#include <set>
#include <string>
#include <utility>

#include "edn/form.h"

namespace varve::generate {

// The features that a generated transaction or query uses, by name.
using Features = std::set<std::string>;

// One seed's random choices, values among them.
class Dice {
 public:
  explicit Dice(std::uint64_t seed);

  // From `low` to `high`, both included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool percent(int chance) { return between(0, 99) < chance; }

  template <typename Items>
  const auto& pick(const Items& items) {
    return *std::next(items.begin(), between(0, std::ssize(items) - 1));
  }
  std::string pick(std::initializer_list<const char*> texts) { return pick<>(texts); }

  template <typename Items>
  void shuffle(Items&& items) {
    for (auto i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[between(0, i)]);
  }

  // One of a few values of a scalar type, so that joins find matches; `rare` ones seldom repeat.
  edn::Form value(const std::string& type, bool rare = false);

  // How many the history starts with: mostly a few, at times enough to fill several batches.
  [[nodiscard]] std::int64_t entities() const { return entities_; }
  // Values include NaN, the ends of a long and text beyond ASCII, so arithmetic is left out.
  [[nodiscard]] bool extreme() const { return extreme_; }

 private:
  std::mt19937_64 engine_;
  std::int64_t entities_;
  bool extreme_;
  std::int64_t rare_values_ = 0;
};

}  // namespace varve::generate
