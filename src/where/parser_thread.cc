#include "where/parser_thread.h"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/blocked_signals.h"

namespace varve::where {
namespace {

class ParserThread {
 public:
  ParserThread() {
    // It may start before the program has chosen which thread takes signals.
    const BlockedSignals blocked;
    std::thread([this] { serve(); }).detach();
  }

  void run(const std::function<void()>& call) {
    const std::lock_guard turn(callers_);
    std::unique_lock lock(mutex_);
    call_ = &call;
    changed_.notify_all();
    changed_.wait(lock, [&] { return call_ == nullptr; });
  }

 private:
  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return call_ != nullptr; });
      (*call_)();
      call_ = nullptr;
      changed_.notify_all();
    }
  }

  std::mutex callers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void()>* call_ = nullptr;
};

}  // namespace

void on_parser_thread(const std::function<void()>& call) {
  // Never destroyed, so that it outlasts every caller.
  static ParserThread& thread = *new ParserThread;
  thread.run(call);
}

}  // namespace varve::where
