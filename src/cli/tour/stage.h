#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "cli/interrupt.h"
#include "net/process/child.h"

namespace varve::cli::tour {

// A command line, without the program's name.
using Words = std::vector<std::string>;

struct Server {
  std::string address;
  std::string http;
};

struct Printed {
  std::string data;  // on standard output
  std::string all;   // that and the messages, in order
};

// Runs this program's commands as real processes, in the working folder. They get no VARVE_
// variable of the user's, and no signal from the terminal. None outlives this object or process.
class Stage {
 public:
  explicit Stage(const Interrupt& interrupt) : interrupt_(&interrupt) {}

  // Starts `varve serve`, and waits until it listens. Later commands call this server by default.
  Result<Server> serve(Words words);
  // Fails, with what the command printed, unless it exits with 0.
  Result<Printed> run(const Words& words, std::string_view input = {});
  // Waits that long, or less if `descriptor` can be read. Says whether it can.
  Result<bool> wait(Millis time, int descriptor = -1);
  // From now on a signal fails no call, so that the tour can tidy up.
  void ignore_interrupt() { interrupt_ = nullptr; }
  // Asks the servers to stop, and waits for them.
  Status stop_servers();

 private:
  struct Process {
    std::unique_ptr<net::Child> child;
    Printed printed;

    void listen();
    [[nodiscard]] bool ended() const { return !child->errors && child->has_exited(); }
    Status outcome(std::string_view name);
  };

  [[nodiscard]] Result<Process> start(Words words) const;
  // Waits a moment for more from `process`. Fails once the deadline has passed.
  Status hear(Process& process, Millis deadline);

  const Interrupt* interrupt_;
  std::vector<Process> servers_;
  std::string default_server_;
};

}  // namespace varve::cli::tour
