#include "storage/index_policy.h"

#include <algorithm>

namespace varve::storage {

bool IndexSchedule::is_due(const IndexPolicy& policy, std::uint64_t tail, Millis now) {
  if (tail == 0) return false;
  if (!tail_since_) tail_since_ = now;
  if (now - last_run_ < std::max(policy.interval, policy.backoff * last_duration_)) return false;
  return tail >= policy.tail_threshold || now - *tail_since_ >= policy.tail_deadline;
}

void IndexSchedule::ran(Millis started, Millis now) {
  last_run_ = now;
  last_duration_ = now - started;
  tail_since_.reset();
}

}  // namespace varve::storage
