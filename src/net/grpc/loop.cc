#include "net/grpc/loop.h"

#include <chrono>

namespace varve::net {
namespace {

// A leader is relieved once it has been away for one to two of these.
constexpr std::chrono::milliseconds kLoanPatience{2};
// A loop that finds more events than this waiting is too busy to be lent.
constexpr int kEventsBeforeLoan = 4;
// Beside slow commits the wake-ups that a loan saves hardly count, and other calls would wait.
constexpr std::chrono::microseconds kSlowLoan{700};
constexpr int kSlowLoansBeforeRest = 8;
constexpr std::chrono::seconds kRestFromLoans{1};

thread_local Loop* led_loop = nullptr;

void run_continuation(void* tag, bool ok) {
  const std::unique_ptr<Continuation> next(static_cast<Continuation*>(tag));
  (*next)(ok);
}

}  // namespace

void lend_thread(std::function<void(bool spared)> work) {
  if (led_loop == nullptr || led_loop->borrower_) return work(false);
  led_loop->borrower_ = std::move(work);
}

Loop::~Loop() {
  queue_->Shutdown();
  if (!threads_.front().joinable()) lead();
}

void Loop::start() {
  for (std::jthread& thread : threads_) {
    thread = std::jthread([this, leads = &thread == &threads_.front()] {
      if (leads) lead();
      while (wait_to_relieve()) lead();
    });
  }
}

void Loop::post(Task task) {
  const std::scoped_lock lock(mutex_);
  posted_.push_back(std::move(task));
  if (away_ || std::exchange(alarm_set_, true)) return;
  alarm_.Set(queue(), gpr_inf_past(GPR_CLOCK_MONOTONIC), then([this](bool) {
               {
                 const std::scoped_lock held(mutex_);
                 alarm_set_ = false;
               }
               run_posted();
             }));
}

// Until the queue ends, or this thread is relieved.
void Loop::lead() {
  led_loop = this;
  run_posted();
  void* tag = nullptr;
  bool ok = false;
  while (answer_request_for_loan()) {
    if (queue_->Next(&tag, &ok)) {
      run_continuation(tag, ok);
      continue;
    }
    const std::scoped_lock lock(mutex_);
    ended_ = true;
    relief_.notify_all();
    break;
  }
  led_loop = nullptr;
}

// It looks at intervals while there are loans, so that a loan costs no wake-up. False at the end.
bool Loop::wait_to_relieve() {
  std::unique_lock lock(mutex_);
  while (!ended_) {
    const std::uint64_t seen = loans_;
    relief_state_ = Relief::kWatching;
    if (relief_.wait_for(lock, kLoanPatience, [this] { return ended_; })) break;
    if (loans_ != seen) continue;
    if (std::exchange(away_, std::nullopt)) {
      relief_state_ = Relief::kAbsent;
      return true;
    }
    relief_state_ = Relief::kAsleep;
    relief_.wait(lock, [&] { return ended_ || loans_ != seen; });
  }
  return false;
}

bool Loop::answer_request_for_loan() {
  while (borrower_) {
    int events = 0;
    while (events <= kEventsBeforeLoan && run_one_if_ready()) ++events;
    const std::function<void(bool)> work = std::exchange(borrower_, nullptr);
    if (events > kEventsBeforeLoan) {
      work(false);
    } else if (!go_on_loan(work)) {
      return false;
    }
  }
  return true;
}

bool Loop::go_on_loan(const std::function<void(bool)>& work) {
  const auto began = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  if (relief_state_ == Relief::kAbsent || began < rests_until_) {
    lock.unlock();
    work(false);
    return true;
  }
  if (relief_state_ == Relief::kAsleep) relief_.notify_one();
  ++loans_;
  away_ = std::this_thread::get_id();
  lock.unlock();
  led_loop = nullptr;
  work(true);
  const auto ended = std::chrono::steady_clock::now();
  lock.lock();
  slow_loans_ = ended - began > kSlowLoan ? slow_loans_ + 1 : 0;
  if (slow_loans_ >= kSlowLoansBeforeRest) rests_until_ = ended + kRestFromLoans;
  if (away_ != std::this_thread::get_id()) return false;
  away_.reset();
  lock.unlock();
  led_loop = this;
  run_posted();
  return true;
}

bool Loop::run_one_if_ready() {
  void* tag = nullptr;
  bool ok = false;
  const auto next = queue_->AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC));
  if (next != grpc::CompletionQueue::GOT_EVENT) return false;
  run_continuation(tag, ok);
  return true;
}

void Loop::run_posted() {
  std::vector<Task> tasks;
  {
    const std::scoped_lock lock(mutex_);
    tasks.swap(posted_);
  }
  for (Task& task : tasks) task();
}

}  // namespace varve::net
