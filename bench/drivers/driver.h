#pragma once

#include <fmt/core.h>

#include <chrono>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/metrics.h"
#include "edn/json.h"
#include "edn/text.h"

// A driver takes its job as an EDN map in its one argument, and prints its findings as JSON.
namespace varve::bench {

template <typename V>
V must(Result<V> result) {
  if (!result) throw std::runtime_error(result.error().message());
  if constexpr (!std::is_void_v<V>) return *std::move(result);
}

inline const edn::Form& setting(const edn::Form& job, std::string_view name) {
  const edn::Form* found = job.find(name);
  if (found == nullptr) throw std::runtime_error(fmt::format("the job lacks :{}", name));
  return *found;
}

using metrics::Stopwatch;

inline int drive(int argc, char** argv, edn::Form (*work)(const edn::Form& job)) {
  try {
    if (argc != 2) throw std::runtime_error("give the job as one EDN map");
    fmt::print("{}\n", edn::to_json(work(must(edn::read(argv[1])))));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 1;
  }
}

}  // namespace varve::bench
