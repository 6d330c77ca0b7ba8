#pragma once

#include <memory>

#include "base/error.h"
#include "model/datom.h"

namespace varve::log {

class Log;

// Reads a log's transactions in order, without their hidden datoms.
// Ownership: it keeps alive what it reads. Threads: one.
class Feed {
 public:
  // Starts at `from`, and ends with the last transaction that `log` has now.
  Feed(const Log& log, T from);
  Feed(Feed&& other) noexcept;
  Feed& operator=(Feed&& other) noexcept;
  ~Feed();

  // Valid until the next call; null at the end. Fails only if a block is unreadable or damaged.
  Result<const Transaction*> next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace varve::log
