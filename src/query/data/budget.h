#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "base/error.h"
#include "query/query.h"

namespace varve::query {

// What one query may still spend. Every loop whose length depends on the data reports here.
// Threads: one at a time. Each further thread of a query has one that draws on the first.
class Budget {
 public:
  explicit Budget(const Options& options);
  // For another thread, once `first` is shared. It also fails once `abandoned` is cancelled.
  Budget(Budget& first, const Cancellation& abandoned);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget() {
    if (portion_ != 0) common_->memory -= allowed_;
  }

  void share();

  [[nodiscard]] const Limits& limits() const { return options_.limits; }
  // The memory that this thread is charged for.
  [[nodiscard]] std::size_t held() const { return memory_; }

  // Notes about `work` rows' worth of effort. Fails once cancelled or out of time.
  Status tick(std::size_t work) {
    work_ += work + 1;
    return work_ < kWorkBetweenChecks ? Status() : check();
  }
  // As tick, for datoms read, which also burn fuel.
  Status touch(std::size_t datoms) {
    if (options_.fuel != 0 && (common_->touched += datoms) > options_.fuel) return out_of_fuel();
    return tick(datoms);
  }
  Status check();

 private:
  friend class Charge;
  static constexpr std::size_t kWorkBetweenChecks = 2048;

  struct Common {
    std::atomic<std::uint64_t> touched = 0;
    std::atomic<std::size_t> memory = 0;  // that the threads have been allowed
  };

  Status allow_more();
  void allow_less();
  [[nodiscard]] Status out_of_fuel() const;
  [[nodiscard]] Status out_of_memory() const;

  const Options& options_;
  Millis started_;
  std::size_t work_ = 0;
  std::size_t memory_ = 0;
  std::size_t allowed_;
  std::size_t portion_ = 0;  // once shared: threads draw memory in portions, so they seldom meet
  Common own_;
  Common* common_ = &own_;
  const Cancellation* abandoned_ = nullptr;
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
    return budget_->memory_ > budget_->allowed_ ? budget_->allow_more() : Status();
  }
  // Of those that were added.
  void remove(std::size_t bytes) {
    bytes_ -= bytes;
    budget_->memory_ -= bytes;
    if (budget_->portion_ != 0) budget_->allow_less();
  }
  void release() { remove(bytes_); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  Budget* budget_;
  std::size_t bytes_ = 0;
};

// The refusal of `what`, which nests deeper than `limits` allow.
std::unexpected<Error> too_deep(std::string_view what, const Limits& limits, const edn::Form& form);

}  // namespace varve::query
