#pragma once

#include <csignal>

#include "base/cancellation.h"
#include "base/error.h"

namespace varve::cli {

// While one exists, SIGINT and SIGTERM cancel instead of ending the process. After `caught` of the
// same signal, the next still ends it. Threads: only one may exist at a time.
class Interrupt {
 public:
  explicit Interrupt(int caught = 1);
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  [[nodiscard]] const Cancellation& cancellation() const { return cancellation_; }
  // Code::kCancelled once a signal has come.
  [[nodiscard]] Status check() const;
  // Returns once a signal has come.
  void wait() const;
  // Whether more than one has.
  [[nodiscard]] bool is_repeated() const;
  // Whether a SIGTERM has come, to this object or an earlier one.
  static bool terminated();

 private:
  Cancellation& cancellation_;
  struct sigaction old_interrupt_{};
  struct sigaction old_terminate_{};
};

}  // namespace varve::cli
