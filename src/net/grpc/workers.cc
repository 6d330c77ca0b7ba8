#include "net/grpc/workers.h"

#include <fmt/format.h>

#include <system_error>

namespace varve::net {

Workers::Workers(std::string what, std::size_t max_threads, std::size_t max_waiting)
    : what_(std::move(what)), max_threads_(max_threads), max_tasks_(max_threads + max_waiting) {}

Workers::~Workers() {
  const std::scoped_lock lock(mutex_);
  closing_ = true;
  woken_.notify_all();
}

Status Workers::run(Task task) {
  {
    const std::scoped_lock lock(mutex_);
    const bool needs_thread = unfinished_ >= threads_.size() && threads_.size() < max_threads_;
    if (unfinished_ == max_tasks_ || (needs_thread && !add_thread())) {
      return fail(Code::kBusy, fmt::format("the server already has {} {}", unfinished_, what_), {},
                  "try again later");
    }
    ++unfinished_;
    waiting_.push_back(std::move(task));
  }
  woken_.notify_one();
  return {};
}

bool Workers::add_thread() {
  try {
    threads_.emplace_back([this] { work(); });
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    woken_.wait(lock, [this] { return closing_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    Task task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    --unfinished_;
  }
}

}  // namespace varve::net
