#include "sync/session/loop.h"

#include <algorithm>
#include <chrono>

namespace varve::sync::session {

Loop::Loop(const Clock& clock, bool threads) : clock_(clock) {
  if (!threads) return;
  thread_ = std::thread([this] { run_tasks(); });
  // More than the cores of a small machine, so that a few long jobs do not hold up all short ones.
  const unsigned workers = std::clamp(std::thread::hardware_concurrency(), 4U, 16U);
  for (unsigned i = 0; i < workers; ++i) workers_.emplace_back([this] { run_jobs(); });
}

void Loop::stop_tasks() {
  std::deque<Task> tasks;  // destroyed outside the lock
  std::map<std::uint64_t, Task> jobs;
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    tasks.swap(tasks_);
    jobs.swap(jobs_);
  }
  task_posted_.notify_all();
  job_posted_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Loop::stop() {
  stop_tasks();
  for (std::thread& worker : workers_) worker.join();
  workers_.clear();
}

void Loop::post(Task task) {
  {
    const std::scoped_lock lock(mutex_);
    if (stopped_) return;
    tasks_.push_back(std::move(task));
  }
  task_posted_.notify_one();
}

bool Loop::work_once() {
  std::unique_lock lock(mutex_);
  jobs_turn_ = !jobs_turn_;
  Task task = jobs_turn_ ? take_job() : take_due();
  if (!task) task = jobs_turn_ ? take_due() : take_job();
  lock.unlock();
  if (task) task();
  return task != nullptr;
}

Loop::Task Loop::take_due() {
  if (!alarms_.empty() && alarms_.begin()->first.first <= clock_.elapsed()) {
    return std::move(alarms_.extract(alarms_.begin()).mapped());
  }
  if (tasks_.empty()) return nullptr;
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

Loop::Task Loop::take_job() {
  if (jobs_.empty()) return nullptr;
  return std::move(jobs_.extract(jobs_.begin()).mapped());
}

void Loop::run_tasks() {
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    if (Task task = take_due()) {
      lock.unlock();
      std::exchange(task, nullptr)();
      lock.lock();
    } else if (alarms_.empty()) {
      task_posted_.wait(lock);
    } else {
      const Millis left = alarms_.begin()->first.first - clock_.elapsed();
      task_posted_.wait_for(lock, std::chrono::milliseconds(left));
    }
  }
}

void Loop::run_jobs() {
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    if (Task job = take_job()) {
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
    } else {
      job_posted_.wait(lock);
    }
  }
}

void Alarm::set(Millis delay, Loop::Task task) {
  cancel();
  const std::scoped_lock lock(loop_.mutex_);
  key_ = {loop_.clock_.elapsed() + delay, ++loop_.alarms_set_};
  loop_.alarms_.emplace(key_, std::move(task));
}

void Alarm::cancel() {
  if (key_ == Loop::AlarmKey()) return;
  std::unique_lock lock(loop_.mutex_);
  const auto dropped = loop_.alarms_.extract(std::exchange(key_, {}));
  lock.unlock();
}

void Job::start(Task task) {
  cancel();
  stop_ = std::make_shared<Cancellation>();
  {
    const std::scoped_lock lock(loop_.mutex_);
    if (loop_.stopped_) return;
    number_ = ++loop_.jobs_started_;
    loop_.jobs_.emplace(number_, [task = std::move(task), stop = stop_] { task(*stop); });
  }
  loop_.job_posted_.notify_one();
}

void Job::cancel() {
  if (!stop_) return;
  std::exchange(stop_, nullptr)->cancel();
  std::unique_lock lock(loop_.mutex_);
  const auto dropped = loop_.jobs_.extract(number_);
  lock.unlock();
}

}  // namespace varve::sync::session
