#include "query/parallel/helpers.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "base/blocked_signals.h"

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
    calls_.push_back(&claim);
    ++claim.engaged_;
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
  // If the system refuses a thread, queries go without.
  void start() {
    const BlockedSignals blocked;
    pthread_t thread{};
    const auto entry = [](void* pool) -> void* { static_cast<Pool*>(pool)->serve(); };
    if (pthread_create(&thread, nullptr, entry, this) == 0) {
      pthread_detach(thread);
      ++threads_;
    }
  }

  // It allocates nothing itself, since nobody could be told of a failure.
  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      ++idle_;
      called_.wait(lock, [&] { return !calls_.empty(); });
      --idle_;
      std::list<Helpers*> taken;
      taken.splice(taken.end(), calls_, calls_.begin());
      Helpers& claim = *taken.front();
      bool worked = false;
      lock.unlock();
      try {
        worked = claim.work_();
      } catch (...) {
        const std::lock_guard noting(mutex_);
        if (!claim.thrown_) claim.thrown_ = std::current_exception();
      }
      lock.lock();
      if (worked && !claim.dismissed_) {
        calls_.splice(calls_.end(), taken);
      } else if (--claim.engaged_ == 0) {
        returned_.notify_all();
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable called_;
  std::condition_variable returned_;
  std::list<Helpers*> calls_;
  std::size_t threads_ = 0;
  std::size_t idle_ = 0;
};

Helpers::~Helpers() { Pool::instance().dismiss(*this); }

std::size_t Helpers::most_threads() {
  static const std::size_t cores = []() -> std::size_t {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    return std::max(1U, std::thread::hardware_concurrency());
  }();
  return cores;
}

void Helpers::call() { Pool::instance().call(*this); }

void Helpers::dismiss() {
  Pool::instance().dismiss(*this);
  if (thrown_) std::rethrow_exception(thrown_);
}

}  // namespace varve::query
