#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "net/grpc/method.h"

namespace varve::net {

// What to do when an operation completes; `ok` is gRPC's verdict on it.
using Continuation = std::move_only_function<void(bool ok)>;

// A tag for one operation on a Loop's queue. The loop runs it, and frees it.
inline Continuation* then(Continuation next) { return new Continuation(std::move(next)); }

// A completion queue and the one thread that serves it.
class Loop {
 public:
  explicit Loop(std::unique_ptr<grpc::ServerCompletionQueue> queue) : queue_(std::move(queue)) {}
  // The server must have shut down, and no call may be left.
  ~Loop() {
    queue_->Shutdown();
    if (!thread_.joinable()) run();
  }

  void start() {
    thread_ = std::jthread([this] { run(); });
  }

  [[nodiscard]] grpc::ServerCompletionQueue* queue() const { return queue_.get(); }

  // Tasks run in the order posted, and a burst of them costs one wake-up. Threads: any.
  void post(Task task) {
    const std::scoped_lock lock(mutex_);
    posted_.push_back(std::move(task));
    if (posted_.size() > 1) return;
    alarm_.Set(queue(), gpr_inf_past(GPR_CLOCK_MONOTONIC), then([this](bool) { run_posted(); }));
  }

 private:
  void run() {
    void* tag = nullptr;
    bool ok = false;
    while (queue_->Next(&tag, &ok)) {
      const std::unique_ptr<Continuation> next(static_cast<Continuation*>(tag));
      (*next)(ok);
    }
  }

  void run_posted() {
    std::vector<Task> tasks;
    {
      const std::scoped_lock lock(mutex_);
      tasks.swap(posted_);
    }
    for (Task& task : tasks) task();
  }

  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::mutex mutex_;
  std::vector<Task> posted_;
  grpc::Alarm alarm_;
  std::jthread thread_;  // last, so that it ends before what it uses
};

}  // namespace varve::net
