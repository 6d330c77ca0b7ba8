#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/error.h"

namespace varve::net {

struct Method;

// The calls that a server has in hand: it bounds their number and their requests' memory, and ends
// them at shutdown. Threads: any.
class Traffic {
 public:
  explicit Traffic(std::size_t max_request_bytes) : free_bytes_(max_request_bytes) {}

  // A call's place in the count, from before it arrives until it is destroyed.
  class Ticket {
   public:
    explicit Ticket(Traffic& traffic);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    // Fails if the server is stopping or full. `interrupt`, if any, asks the call to end, under a
    // lock that destroying a ticket takes too. An open-ended call would not do so by itself.
    Status admit(std::size_t request_bytes, std::function<void()> interrupt = {},
                 bool open_ended = false);

   private:
    Traffic& traffic_;
    std::optional<std::size_t> bytes_;  // once admitted
    bool open_ended_ = false;
  };

  // Refuses new calls, and interrupts the open-ended ones.
  void drain();
  // After drain(): whether all but those have ended within `patience`.
  bool wait_until_drained(std::chrono::milliseconds patience);
  // Refuses new calls, interrupts the others, and gives them `grace` to end.
  void stop(std::chrono::milliseconds grace);
  [[nodiscard]] bool stopping() const;
  void wait_until_empty();

 private:
  struct Interrupter {
    std::function<void()> interrupt;
    bool open_ended = false;
  };

  mutable std::mutex mutex_;
  std::condition_variable left_;
  std::size_t tickets_ = 0;
  std::size_t admitted_ = 0;
  std::size_t open_ended_ = 0;  // of those
  std::size_t free_bytes_;
  bool stopping_ = false;
  std::unordered_map<const Ticket*, Interrupter> interrupts_;
};

// Whether its calls last as long as the client likes, or wait for something that may never come.
bool is_open_ended(const Method& method);

// The refusal of a call that the server did not begin, or could cancel cleanly.
std::unexpected<Error> shutting_down();
bool is_shutting_down(const Error& error);

}  // namespace varve::net
