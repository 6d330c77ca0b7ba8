#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "net/grpc/method.h"

namespace varve::net {

// A bounded pool that starts its threads as they are needed. Each lasts a few seconds, or for as
// long as it finds work, so nothing that a task leaves behind may depend on its thread.
// Threads: any.
class Workers {
 public:
  // `what` names the tasks in a refusal.
  Workers(std::string what, std::size_t max_threads, std::size_t max_waiting);
  // Finishes the tasks that it has taken.
  ~Workers();

  // Fails with Code::kBusy when every thread and every waiting place is taken.
  Status run(Task task);

 private:
  using Threads = std::list<std::jthread>;

  bool add_thread();
  void work(Threads::iterator self);

  const std::string what_;
  const std::size_t max_threads_;
  const std::size_t max_tasks_;
  std::mutex mutex_;
  std::condition_variable woken_;
  std::deque<Task> waiting_;
  std::size_t unfinished_ = 0;  // waiting or running
  bool closing_ = false;
  // Last, so that they end before what they use.
  std::jthread retired_;  // the latest to leave `threads_`, which joins the one before it
  Threads threads_;
};

}  // namespace varve::net
