#include "query/data/budget.h"

#include <fmt/core.h>

namespace varve::query {

Budget::Budget(const Options& options) : options_(options), started_(system_clock().elapsed()) {}

Status Budget::check() {
  work_ = 0;
  if (options_.cancellation != nullptr && options_.cancellation->cancelled()) {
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
