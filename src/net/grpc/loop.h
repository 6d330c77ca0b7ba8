#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "net/grpc/method.h"

namespace varve::net {

// What to do when an operation completes; `ok` is gRPC's verdict on it.
using Continuation = std::move_only_function<void(bool ok)>;

// A tag for one operation on a Loop's queue. The loop runs it, and frees it.
inline Continuation* then(Continuation next) { return new Continuation(std::move(next)); }

// A completion queue, whose continuations run one at a time. One thread leads: it serves the queue,
// and may be lent out while that is empty. A second relieves it if it stays away.
class Loop {
 public:
  explicit Loop(std::unique_ptr<grpc::ServerCompletionQueue> queue) : queue_(std::move(queue)) {}
  // The server must have shut down, and no call may be left.
  ~Loop();

  void start();

  [[nodiscard]] grpc::ServerCompletionQueue* queue() const { return queue_.get(); }

  // Tasks run in the order posted, and a burst of them costs one wake-up. Threads: any.
  void post(Task task);

 private:
  friend void lend_thread(std::function<void(bool spared)> work);

  void lead();
  bool wait_to_relieve();
  // These two return false if the thread was relieved.
  bool answer_request_for_loan();
  bool go_on_loan(const std::function<void(bool)>& work);
  bool run_one_if_ready();
  void run_posted();

  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::function<void(bool)> borrower_;  // the leader's

  std::mutex mutex_;
  std::vector<Task> posted_;
  grpc::Alarm alarm_;
  bool alarm_set_ = false;
  std::condition_variable relief_;
  enum class Relief : std::uint8_t { kAbsent, kAsleep, kWatching } relief_state_ = Relief::kAbsent;
  std::uint64_t loans_ = 0;
  std::int64_t slow_loans_ = 0;  // in a row
  std::chrono::steady_clock::time_point rests_until_;
  std::optional<std::thread::id> away_;  // the leader, on loan; whoever ends that runs posted_
  bool ended_ = false;
  std::array<std::jthread, 2> threads_;  // last, so that they end before what they use
};

}  // namespace varve::net
