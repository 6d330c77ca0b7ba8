#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace varve::net {

// Looks in on calls a few times a second, so that one that is only waiting can be ended when its
// token is revoked. Threads: any.
class Patrol {
 public:
  // Runs on the patrol's thread, until it returns false. It must be quick.
  using Visit = std::function<bool()>;

  Patrol();

  void add(Visit visit);

 private:
  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::vector<Visit> added_;
  std::jthread thread_;  // last, so that it ends before what it uses
};

}  // namespace varve::net
