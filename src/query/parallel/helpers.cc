#include "query/parallel/helpers.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

namespace varve::query {

class Helpers::Pool {
 public:
  // Never destroyed, since its threads outlive main().
  static Pool& instance() {
    static Pool* const pool = new Pool;
    return *pool;
  }

  void call(Helpers& claim) {
    const std::lock_guard lock(mutex_);
    if (claim.engaged_ == claim.most_) return;
    ++claim.engaged_;
    calls_.push_back(&claim);
    if (calls_.size() > idle_ && threads_ < std::max<std::size_t>(most_threads() - 1, 1)) start();
    called_.notify_one();
  }

  void dismiss(Helpers& claim) {
    std::unique_lock lock(mutex_);
    claim.dismissed_ = true;
    claim.engaged_ -= std::erase(calls_, &claim);
    returned_.wait(lock, [&] { return claim.engaged_ == 0; });
  }

 private:
  // Signals are for the program's own threads. If the system refuses one, queries go without.
  void start() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread{};
    const auto entry = [](void* pool) -> void* { static_cast<Pool*>(pool)->serve(); };
    if (pthread_create(&thread, nullptr, entry, this) == 0) {
      pthread_detach(thread);
      ++threads_;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      ++idle_;
      called_.wait(lock, [&] { return !calls_.empty(); });
      --idle_;
      Helpers& claim = *calls_.front();
      calls_.pop_front();
      lock.unlock();
      const bool worked = claim.work_();
      lock.lock();
      if (worked && !claim.dismissed_) {
        calls_.push_back(&claim);
      } else if (--claim.engaged_ == 0) {
        returned_.notify_all();
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable called_;
  std::condition_variable returned_;
  std::deque<Helpers*> calls_;
  std::size_t threads_ = 0;
  std::size_t idle_ = 0;
};

std::size_t Helpers::most_threads() {
  static const std::size_t cores = []() -> std::size_t {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    return std::max(1U, std::thread::hardware_concurrency());
  }();
  return cores;
}

void Helpers::call() { Pool::instance().call(*this); }

void Helpers::dismiss() { Pool::instance().dismiss(*this); }

}  // namespace varve::query
