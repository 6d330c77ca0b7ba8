#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace varve::service {

// Asks a question that may hang on a thread of its own, for callers who would rather have an old
// answer than wait. It asks only on demand, and one at a time. Threads: any.
template <typename Answer>
class Probe {
 public:
  using Steady = std::chrono::steady_clock;

  struct Reading {
    std::shared_ptr<const Answer> answer;  // null until there has been one
    Steady::time_point arrived;
  };

  // An answer is reused for `patience`, and a question is awaited for that long after it was put.
  Probe(std::function<Answer()> ask, std::chrono::milliseconds patience)
      : ask_(std::move(ask)), patience_(patience), thread_([this] { serve(); }) {}

  // Waits for a question that is out.
  ~Probe() {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    changed_.notify_all();
  }

  void refresh() {
    const std::scoped_lock lock(mutex_);
    if (asking_ || (latest_.answer && Steady::now() - latest_.arrived < patience_)) return;
    asking_ = true;
    asked_ = Steady::now();
    changed_.notify_all();
  }

  Reading read() {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, asked_ + patience_, [this] { return !asking_; });
    return latest_;
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return asking_ || closing_; });
      if (closing_) return;
      lock.unlock();
      auto answer = std::make_shared<const Answer>(ask_());
      lock.lock();
      latest_ = {std::move(answer), Steady::now()};
      asking_ = false;
      changed_.notify_all();
    }
  }

  const std::function<Answer()> ask_;
  const std::chrono::milliseconds patience_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Reading latest_;
  Steady::time_point asked_;
  bool asking_ = false;
  bool closing_ = false;
  std::jthread thread_;  // last, so that it ends before what it uses
};

}  // namespace varve::service
