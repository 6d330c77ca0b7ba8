#pragma once

#include "base/error.h"
#include "base/metrics.h"

namespace varve::net {

struct Method;

// Counts one gRPC call in the metrics.
class CallMeter {
 public:
  void begin() { watch_ = {}; }

  template <typename V>
  void end(const Method& method, const Result<V>& outcome) const {
    count(method, outcome ? "ok" : code_name(outcome.error().code));
  }

 private:
  void count(const Method& method, std::string_view code) const;

  metrics::Stopwatch watch_;
};

}  // namespace varve::net
