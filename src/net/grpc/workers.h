#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "net/grpc/method.h"

namespace varve::net {

// A bounded pool that starts its threads as they are needed. Threads: any.
class Workers {
 public:
  // `what` names the tasks in a refusal.
  Workers(std::string what, std::size_t max_threads, std::size_t max_waiting);
  // Finishes the tasks that it has taken.
  ~Workers();

  // Fails with Code::kBusy when every thread and every waiting place is taken.
  Status run(Task task);

 private:
  bool add_thread();
  void work();

  const std::string what_;
  const std::size_t max_threads_;
  const std::size_t max_tasks_;
  std::mutex mutex_;
  std::condition_variable woken_;
  std::deque<Task> waiting_;
  std::size_t unfinished_ = 0;  // waiting or running
  bool closing_ = false;
  std::vector<std::jthread> threads_;  // last, so that they end before what they use
};

}  // namespace varve::net
