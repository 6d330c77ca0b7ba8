#include "net/grpc/workers.h"

#include <fmt/format.h>

#include <chrono>
#include <system_error>
#include <utility>

namespace varve::net {
namespace {

// The allocator keeps what a thread has freed for that thread, and gives it back only when that
// ends. Threads that lived on would each hold as much as the largest task that they ever had.
constexpr std::chrono::seconds kThreadLifetime{5};

}  // namespace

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
  const auto place = threads_.emplace(threads_.end());
  try {
    *place = std::jthread([this, place] { work(place); });
    return true;
  } catch (const std::system_error&) {
    threads_.erase(place);
    return false;
  }
}

void Workers::work(Threads::iterator self) {
  const auto retire_at = std::chrono::steady_clock::now() + kThreadLifetime;
  std::unique_lock lock(mutex_);
  while (woken_.wait_until(lock, retire_at, [this] { return closing_ || !waiting_.empty(); })) {
    if (waiting_.empty()) return;
    Task task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    --unfinished_;
  }
  const std::jthread previous = std::exchange(retired_, std::move(*self));
  threads_.erase(self);
  lock.unlock();  // before `previous` is joined
}

}  // namespace varve::net
