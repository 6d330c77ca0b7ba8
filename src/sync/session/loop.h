#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/cancellation.h"
#include "base/clock.h"

namespace varve::sync::session {

// The one thread that runs sessions, and workers for what would hold it up. Each session has only
// a few tasks, alarms and jobs queued at a time, which bounds the queues. Threads: any.
class Loop {
 public:
  using Task = std::function<void()>;
  using AlarmKey = std::pair<Millis, std::uint64_t>;

  // Without threads, nothing runs but in work_once().
  Loop(const Clock& clock, bool threads);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() { stop(); }

  // Waits for the task in progress. All other tasks and jobs are dropped, later ones too.
  void stop_tasks();
  // Also waits for the jobs in progress.
  void stop();
  void post(Task task);
  bool work_once();

 private:
  friend class Alarm;
  friend class Job;

  Task take_due();
  Task take_job();
  void run_tasks();
  void run_jobs();

  const Clock& clock_;
  std::mutex mutex_;
  std::condition_variable task_posted_;
  std::condition_variable job_posted_;
  std::deque<Task> tasks_;
  std::map<std::uint64_t, Task> jobs_;  // by number, and so in order
  std::uint64_t jobs_started_ = 0;
  std::map<AlarmKey, Task> alarms_;
  std::uint64_t alarms_set_ = 0;
  bool jobs_turn_ = false;  // in work_once()
  bool stopped_ = false;
  std::thread thread_;
  std::vector<std::thread> workers_;
};

// Runs a task on the loop after a while, unless it is set anew or destroyed first.
// Threads: the loop's.
class Alarm {
 public:
  explicit Alarm(Loop& loop) : loop_(loop) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm() { cancel(); }

  void set(Millis delay, Loop::Task task);
  void cancel();
  // It differs for each setting.
  [[nodiscard]] Loop::AlarmKey key() const { return key_; }

 private:
  Loop& loop_;
  Loop::AlarmKey key_{};
};

// Runs a task on a worker, unless it is started anew or destroyed first. Then a task that still
// waits is dropped, and one that runs is asked to stop. Threads: the loop's.
class Job {
 public:
  using Task = std::function<void(const Cancellation&)>;

  explicit Job(Loop& loop) : loop_(loop) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { cancel(); }

  void start(Task task);
  void cancel();

 private:
  Loop& loop_;
  std::uint64_t number_ = 0;
  std::shared_ptr<Cancellation> stop_;
};

// A function for any thread. It has the loop call `then(owner, arguments...)`, if the owner is
// still there by then. So an owner is only ever touched, and destroyed, on the loop.
template <typename Owner, typename Then>
auto relay(std::shared_ptr<Loop> loop, std::weak_ptr<Owner> owner, Then then) {
  return [loop = std::move(loop), owner = std::move(owner),
          then = std::move(then)](auto... arguments) {
    loop->post([owner, then, ... arguments = std::move(arguments)]() mutable {
      if (const auto alive = owner.lock()) std::invoke(then, *alive, std::move(arguments)...);
    });
  };
}

}  // namespace varve::sync::session
