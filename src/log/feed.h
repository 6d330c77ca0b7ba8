#pragma once

#include <memory>

#include "base/error.h"
#include "log/page.h"
#include "model/datom.h"

namespace varve::log {

class Log;

// Reads a log's transactions in order.
// Ownership: it keeps alive what it reads. Threads: one.
class Feed {
 public:
  // Starts at `from`, and ends with the last transaction that `log` has now.
  Feed(const Log& log, T from, Hidden hidden = Hidden::kLeftOut);
  Feed(Feed&& other) noexcept;
  Feed& operator=(Feed&& other) noexcept;
  ~Feed();

  // Valid until the next call; null at the end. Fails only if a block is unreadable or damaged.
  Result<const Transaction*> next();

  // Calls `Status visit(const Transaction&)` for each that remains, until one fails.
  template <typename Visit>
  Status for_each(const Visit& visit) {
    while (true) {
      VARVE_ASSIGN(const Transaction* transaction, next());
      if (transaction == nullptr) return {};
      VARVE_TRY(visit(*transaction));
    }
  }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace varve::log
