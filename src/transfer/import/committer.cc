#include "transfer/import/committer.h"

namespace varve::transfer::importer {

Committer::Committer() : thread_([this] { work(); }) {}

Committer::~Committer() {
  const std::scoped_lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
}

Status Committer::start(std::function<Status()> task) {
  VARVE_TRY(wait());
  const std::scoped_lock lock(mutex_);
  task_ = std::move(task);
  changed_.notify_all();
  return {};
}

Status Committer::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !task_; });
  return status_;
}

void Committer::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return task_ || closing_; });
    if (!task_) return;
    lock.unlock();
    Status status = task_();
    lock.lock();
    status_ = std::move(status);
    task_ = nullptr;
    changed_.notify_all();
  }
}

}  // namespace varve::transfer::importer
