#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <utility>

namespace varve::query {

// One query's claim on the threads that all queries share: one for each core but the first,
// started when first needed. Claims take turns, a piece of work each. Help may never come, so the
// query must be able to do all of its work itself.
class Helpers {
 public:
  // `work` does one piece, or says that there was none. At most `most` run it at once.
  Helpers(std::size_t most, std::function<bool()> work) : most_(most), work_(std::move(work)) {}
  Helpers(const Helpers&) = delete;
  Helpers& operator=(const Helpers&) = delete;
  ~Helpers();

  // How many threads can work on one query, its own too.
  static std::size_t most_threads();

  // There is another piece of work.
  void call();
  // Waits for the pieces that have begun, and lets no more begin, as the destructor does. Then it
  // throws the first exception, if any, that a piece threw on a helper.
  void dismiss();

 private:
  class Pool;

  std::size_t most_;
  std::function<bool()> work_;
  // Guarded by the pool's lock.
  std::size_t engaged_ = 0;  // calls that wait or run
  bool dismissed_ = false;
  std::exception_ptr thrown_;
};

}  // namespace varve::query
