#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "journal/quorum/messages.h"
#include "journal/quorum/quorum.h"

namespace varve::journal {

struct Call {
  Method method = Method::kHeartbeat;
  // Makes the request when its turn comes. Method::kJournal has `run` and `frames` instead.
  std::function<std::string(const Stamp&)> encode;
  FrameRun run;
  std::shared_ptr<const std::string> frames;
  // What the node may have to move to answer it, which earns it time.
  std::uint64_t bytes = 0;
  // Called at most once. It must not post calls. Once a later call has absorbed this one, only the
  // later one's is called.
  std::function<void(const Answer&)> done;
};

// getJournalState, whose response is for read_node_state.
Call state_call(std::function<void(const Answer&)> done = {});

// How long a call may take.
Millis patience_for(const Quorum& quorum, std::uint64_t bytes);

// What a refusal says of its node.
bool is_fenced(const Refusal& refusal);
bool is_unformatted(const Refusal& refusal);
bool is_foreign(const Refusal& refusal);
// Of its message, since Hadoop's end with a stack trace.
std::string first_line(const Refusal& refusal);

// The calls to one node, which go one at a time because a node may reorder them. Batches that wait
// are joined, so a node that is slow to sync still keeps up. No I/O.
class Channel {
 public:
  struct Request {
    Method method;
    std::string bytes;
  };

  explicit Channel(const Quorum& quorum) : quorum_(&quorum) {}

  void post(Call call);
  // What to send now, if anything. `stamp` needs no serial.
  std::optional<Request> next(Stamp stamp, Millis now);
  // For the request in flight.
  void answer(const Answer& answer);
  // Fails the calls that have not been sent.
  void abandon(const Refusal& why);

  [[nodiscard]] bool is_idle() const { return !flying_ && queue_.empty(); }
  // When the request in flight is overdue.
  [[nodiscard]] std::optional<Millis> deadline() const;
  // False once the node has missed a call of the newest segment, of which it then gets no more.
  [[nodiscard]] bool is_in_step() const { return in_step_; }
  // The newest segment of which it has acknowledged a record.
  [[nodiscard]] LogIndex written_segment() const { return written_segment_; }
  // Why it last fell out of step.
  [[nodiscard]] const Refusal& trouble() const { return trouble_; }

 private:
  struct Flight {
    Call call;
    Millis deadline = 0;
    bool vetting = false;
  };

  Call take();
  Request join_batches(Call& call, const Stamp& stamp);
  void fall_out_of_step(const Refusal& why);

  const Quorum* quorum_;
  std::deque<Call> queue_;
  std::uint64_t queued_bytes_ = 0;
  std::optional<Flight> flying_;
  std::uint64_t serial_ = 0;
  bool vetted_ = false;
  Millis called_at_ = 0;
  bool in_step_ = false;
  LogIndex written_segment_{};
  Refusal trouble_ = {.message = "no segment was started there"};
};

}  // namespace varve::journal
