#pragma once

#include <cstdint>
#include <utility>

#include "base/error.h"
#include "query/query.h"

namespace varve::query {

// What one query may still spend. Every loop whose length depends on the data reports here.
class Budget {
 public:
  explicit Budget(const Options& options);

  [[nodiscard]] const Limits& limits() const { return options_.limits; }

  // Notes about `work` rows' worth of effort. Fails once cancelled or out of time.
  Status tick(std::size_t work) {
    work_ += work + 1;
    return work_ < kWorkBetweenChecks ? Status() : check();
  }
  // As tick, for datoms read, which also burn fuel.
  Status touch(std::size_t datoms) {
    touched_ += datoms;
    if (options_.fuel != 0 && touched_ > options_.fuel) return out_of_fuel();
    return tick(datoms);
  }
  Status check();

 private:
  friend class Charge;
  static constexpr std::size_t kWorkBetweenChecks = 2048;

  [[nodiscard]] Status out_of_fuel() const;
  [[nodiscard]] Status out_of_memory() const;

  const Options& options_;
  Millis started_;
  std::size_t work_ = 0;
  std::uint64_t touched_ = 0;
  std::size_t memory_ = 0;
};

// Memory counted against a budget for as long as this lives.
class Charge {
 public:
  explicit Charge(Budget& budget) : budget_(&budget) {}
  Charge(Charge&& other) noexcept
      : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  Charge& operator=(Charge&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() { release(); }

  // Call it before allocating.
  Status add(std::size_t bytes) {
    bytes_ += bytes;
    budget_->memory_ += bytes;
    if (budget_->memory_ > budget_->limits().max_query_memory) return budget_->out_of_memory();
    return {};
  }
  void release() { budget_->memory_ -= std::exchange(bytes_, 0); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  Budget* budget_;
  std::size_t bytes_ = 0;
};

// The refusal of `what`, which nests deeper than `limits` allow.
std::unexpected<Error> too_deep(std::string_view what, const Limits& limits, const edn::Form& form);

}  // namespace varve::query
