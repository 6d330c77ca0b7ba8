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
  std::atomic<int> caught = 0;
  std::atomic<int> interrupts = 0;
  std::atomic<int> terminations = 0;
  sem_t arrivals{};
};

SignalState& signal_state() {
  static SignalState state;
  return state;
}

void on_signal(int number) {
  SignalState& state = signal_state();
  if (number == SIGTERM) state.terminated = true;
  if (++(number == SIGTERM ? state.terminations : state.interrupts) >= state.caught) {
    static_cast<void>(std::signal(number, SIG_DFL));
  }
  state.cancellation.cancel();
  sem_post(&state.arrivals);
}

}  // namespace

Interrupt::Interrupt(int caught) : cancellation_(*std::construct_at(&signal_state().cancellation)) {
  SignalState& state = signal_state();
  state.caught = caught;
  state.interrupts = state.terminations = 0;
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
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

bool Interrupt::is_repeated() const {
  return signal_state().interrupts + signal_state().terminations > 1;
}

bool Interrupt::terminated() { return signal_state().terminated; }

}  // namespace varve::cli
