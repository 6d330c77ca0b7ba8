#pragma once

#include <csignal>
#include <thread>

namespace varve::cli {

// While one exists, SIGHUP is answered with a warning. Operators send it to have files read again,
// and it would kill a server without a drain. At a terminal it keeps its meaning.
// Threads: only one may exist at a time.
class Hangups {
 public:
  Hangups();
  Hangups(const Hangups&) = delete;
  Hangups& operator=(const Hangups&) = delete;
  ~Hangups();

 private:
  struct sigaction old_action_{};
  std::jthread answerer_;
};

}  // namespace varve::cli
