#include "cli/server/hangups.h"

#include <semaphore.h>
#include <unistd.h>

#include "base/logging.h"

namespace varve::cli {
namespace {

// It outlives every Hangups, since a handler may still be running on another thread.
struct HangupCount {
  HangupCount() { sem_init(&unanswered, 0, 0); }

  sem_t unanswered{};
};

sem_t* unanswered_hangups() {
  static HangupCount count;
  return &count.unanswered;
}

void answer_hangups(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (sem_wait(unanswered_hangups()) != 0 || stop.stop_requested()) continue;
    report(Severity::kWarning,
           "SIGHUP does nothing: settings, keys and certificates are read only at the start, so "
           "restart to change them");
  }
}

}  // namespace

Hangups::Hangups() {
  if (isatty(STDERR_FILENO) != 0) return;
  unanswered_hangups();  // so that the handler does not have to make it
  answerer_ = std::jthread(answer_hangups);
  struct sigaction action{};
  action.sa_handler = [](int) { sem_post(unanswered_hangups()); };
  action.sa_flags = SA_RESTART;
  sigaction(SIGHUP, &action, &old_action_);
}

Hangups::~Hangups() {
  if (!answerer_.joinable()) return;
  sigaction(SIGHUP, &old_action_, nullptr);
  answerer_.request_stop();
  sem_post(unanswered_hangups());
}

}  // namespace varve::cli
