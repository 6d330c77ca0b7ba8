#pragma once

#include <cstddef>

#include "base/clock.h"

namespace varve {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kGiB = 1024 * kMiB;

// The most that a limit may be. One message must hold a transaction, and one stack the deepest
// form.
inline constexpr std::size_t kLargestTransaction = kGiB;
inline constexpr std::size_t kDeepestNesting = 1024;
inline constexpr std::size_t kMostQueryThreads = 1024;

// Bounds on users' input. Each is a flag of the same name (`--max-value-bytes`), which the
// refusal (Code::kLimit, or kTimeout) names.
struct Limits {
  std::size_t max_transaction_bytes = 32 * kMiB;
  std::size_t max_value_bytes = 16 * kMiB;
  std::size_t max_indexed_value_bytes = 4 * kKiB;
  std::size_t max_nesting = 256;
  Millis max_query_time = 60'000;
  std::size_t max_query_memory = kGiB;
  std::size_t max_query_threads = 0;  // 0 for as many as there are cores
};

}  // namespace varve
