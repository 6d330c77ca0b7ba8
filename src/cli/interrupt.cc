#include "cli/interrupt.h"

#include <semaphore.h>

#include <memory>

namespace varve::cli {
namespace {

// It outlives every Interrupt, since a handler may still be running on another thread.
struct SignalState {
  SignalState() { sem_init(&arrivals, 0, 0); }

  Cancellation cancellation;
  std::atomic<bool> terminated = false;
  sem_t arrivals{};
};

SignalState& signal_state() {
  static SignalState state;
  return state;
}

void on_signal(int number) {
  SignalState& state = signal_state();
  if (number == SIGTERM) state.terminated = true;
  state.cancellation.cancel();
  sem_post(&state.arrivals);
}

}  // namespace

Interrupt::Interrupt() : cancellation_(*std::construct_at(&signal_state().cancellation)) {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  sigaction(SIGINT, &action, &old_interrupt_);
  sigaction(SIGTERM, &action, &old_terminate_);
}

Interrupt::~Interrupt() {
  sigaction(SIGINT, &old_interrupt_, nullptr);
  sigaction(SIGTERM, &old_terminate_, nullptr);
}

Status Interrupt::check() const {
  return cancellation_.cancelled() ? fail(Code::kCancelled, "interrupted") : Status();
}

void Interrupt::wait() const {
  while (!cancellation_.cancelled()) sem_wait(&signal_state().arrivals);
}

bool Interrupt::terminated() { return signal_state().terminated; }

}  // namespace varve::cli
