#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/error.h"

namespace varve::transfer::importer {

// Runs one task at a time on a thread of its own, so that its caller can prepare the next.
// Threads: one caller. Destruction waits for the running task.
class Committer {
 public:
  Committer();
  Committer(const Committer&) = delete;
  Committer& operator=(const Committer&) = delete;
  ~Committer();

  // Waits for the task before, and starts this one unless any has failed.
  Status start(std::function<Status()> task);
  // Waits for the last task. Gives the first failure.
  Status wait();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<Status()> task_;  // set until it has run
  Status status_;
  bool closing_ = false;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace varve::transfer::importer
