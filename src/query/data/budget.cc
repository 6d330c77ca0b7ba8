#include "query/data/budget.h"

#include <fmt/core.h>

#include <algorithm>

namespace varve::query {

Budget::Budget(const Options& options)
    : options_(options),
      started_(system_clock().elapsed()),
      allowed_(options.limits.max_query_memory) {}

Budget::Budget(Budget& first, const Cancellation& abandoned)
    : options_(first.options_),
      started_(first.started_),
      allowed_(0),
      portion_(first.portion_),
      common_(first.common_),
      abandoned_(&abandoned) {}

void Budget::share() {
  portion_ = std::clamp<std::size_t>(limits().max_query_memory / 4096, 1, 64 * kKiB);
  common_->memory = allowed_ = memory_;
}

Status Budget::allow_more() {
  if (portion_ == 0) return out_of_memory();
  const std::size_t more = memory_ + portion_ - allowed_;
  allowed_ += more;
  return (common_->memory += more) > limits().max_query_memory ? out_of_memory() : Status();
}

void Budget::allow_less() {
  if (allowed_ <= memory_ + 2 * portion_) return;
  const std::size_t less = allowed_ - memory_ - portion_;
  allowed_ -= less;
  common_->memory -= less;
}

Status Budget::check() {
  work_ = 0;
  const auto is_set = [](const Cancellation* flag) { return flag != nullptr && flag->cancelled(); };
  if (is_set(options_.cancellation) || is_set(abandoned_)) {
    return fail(Code::kCancelled, "the query was cancelled");
  }
  if (system_clock().elapsed() - started_ > limits().max_query_time) {
    return fail(Code::kTimeout,
                fmt::format("the query ran for more than {} ms", limits().max_query_time), {},
                "narrow it, or raise --max-query-time");
  }
  return {};
}

Status Budget::out_of_fuel() const {
  return fail(Code::kLimit, fmt::format("the query ran out of fuel after {} datoms", options_.fuel),
              {}, "narrow it, or give it more fuel");
}

Status Budget::out_of_memory() const {
  return fail(
      Code::kLimit,
      fmt::format("the query needs more than {} bytes of memory", limits().max_query_memory), {},
      "narrow it, or raise --max-query-memory");
}

std::unexpected<Error> too_deep(std::string_view what, const Limits& limits,
                                const edn::Form& form) {
  return fail(Code::kLimit, fmt::format("{} nest more than {} deep", what, limits.max_nesting),
              place_of(form), "nest less, or raise --max-nesting");
}

}  // namespace varve::query
