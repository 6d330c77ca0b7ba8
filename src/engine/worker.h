#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "base/error.h"

namespace varve::engine {

// Repeats one kind of background work, and remembers whether it is failing. Threads: any.
class Worker {
 public:
  // `work` does whatever is due. `activity` is its name in messages.
  Worker(std::string activity, std::function<Status()> work)
      : activity_(std::move(activity)), work_(std::move(work)) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  // `after` is called after each round.
  void start(std::function<void()> after);
  // Waits for the round in progress.
  void stop();
  // Starts the next round now, unless the last one failed.
  void hurry();
  Status run_once();
  [[nodiscard]] Status health() const;

 private:
  std::string activity_;
  std::function<Status()> work_;
  mutable std::mutex mutex_;
  std::condition_variable woken_;
  bool hurried_ = false;
  bool stopped_ = false;
  Status health_;
  std::thread thread_;
};

}  // namespace varve::engine
