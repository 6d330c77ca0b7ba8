#include <algorithm>
#include <deque>

#include "net/grpc/call_bases.h"
#include "service/follow.h"

namespace varve::net {
namespace {

// A pipelined stream is not read while this much of it is unanswered.
constexpr std::size_t kWindowItems = 4096;
constexpr std::size_t kWindowBytes = 4 * kMiB;
constexpr std::size_t kAwaitedBetweenLooks = 8;

}  // namespace

// Runs a Session on the loop. Whatever ends the stream, what it has taken is answered first.
class Dispatcher::PipelinedCall final : public StreamingCall {
 public:
  using StreamingCall::StreamingCall;

 private:
  using Taken = Result<std::optional<std::size_t>>;

  // A request's place in the order of responses.
  struct Slot {
    explicit Slot(Traffic& traffic) : ticket(traffic) {}

    Traffic::Ticket ticket;
    std::size_t bytes = 0;
    std::size_t items = 0;  // zero until the session has taken it
    Render render;
  };

  Status start() override {
    session_ = std::get<Pipelined>(method().handler)(
        caller_,
        [&workers = dispatcher_.changes_](Task task) { return workers.run(std::move(task)); });
    begin_read();
    return {};
  }

  void progressed() override {
    send_answers();
    if (!ending_ && stop_.cancelled()) ending_ = service::check_cancellation(stop_);
    if (ending_) {
      if (slots_.empty() && !std::exchange(finished_, true)) finish(*ending_);
    } else if (state_ == State::kReading && !reading_) {
      receive();
    } else if (state_ == State::kDeferred && slots_.empty()) {
      offer();
    } else if (state_ == State::kPaused && has_room() && may_read_ahead()) {
      state_ = State::kReading;
      begin_read();
    }
  }

  // gRPC sends a packet for each read that has to wait. Once a client has awaited many answers
  // in a row, that is put off until after each, but for a look now and then at whether it still
  // does.
  [[nodiscard]] bool may_read_ahead() const {
    if (slots_.empty()) return true;
    if (awaited_ > kAwaitedBetweenLooks && awaited_ % kAwaitedBetweenLooks != 0) return false;
    return items_ < kWindowItems && bytes_ < kWindowBytes;
  }

  void send_answers() {
    for (; !slots_.empty() && slots_.front().render && slots_.front().items > 0;
         slots_.pop_front()) {
      Slot& oldest = slots_.front();
      items_ -= oldest.items;
      bytes_ -= oldest.bytes;
      // A gap would make later responses seem to answer other requests.
      Result<std::string> response = oldest.render();
      VARVE_CHECK(response.has_value());
      enqueue(*std::move(response));
      answered_ = true;
    }
  }

  void receive() {
    if (!request_.Valid()) {
      ending_ = Status();
      return progressed();
    }
    held_ = take_bytes(request_);
    awaited_ = slots_.empty() && answered_ && held_.size() <= kMaxInlineBytes ? awaited_ + 1 : 0;
    offer();
  }

  void offer() {
    state_ = State::kOffering;
    const bool idle = slots_.empty();
    Slot& slot = slots_.emplace_back(dispatcher_.traffic_);
    slot.bytes = held_.size();
    Status started = slot.ticket.admit(slot.bytes);
    if (started && slot.bytes <= kMaxInlineBytes) return on_taken(take(slot, idle));
    if (started) {
      started = dispatcher_.decoders_.run([this, self = shared_from_this(), &slot, idle] {
        loop_.post([this, self, taken = take(slot, idle)] { on_taken(taken); });
      });
    }
    if (!started) on_taken(std::unexpected(std::move(started).error()));
  }

  Taken take(Slot& slot, bool idle) {
    return session_->take(held_, idle, [this, self = shared_from_this(), &slot](Render render) {
      loop_.post([this, self, &slot, render = std::move(render)]() mutable {
        slot.render = std::move(render);
        progressed();
      });
    });
  }

  void on_taken(const Taken& taken) {
    if (taken && *taken) {
      Slot& slot = slots_.back();
      slot.items = std::max<std::size_t>(**taken, 1);
      items_ += slot.items;
      bytes_ += slot.bytes;
      std::string().swap(held_);
      state_ = State::kPaused;
    } else {
      slots_.pop_back();
      state_ = State::kDeferred;
      if (!taken) ending_ = std::unexpected(taken.error());
    }
    progressed();
  }

  // What becomes of the newest request.
  enum class State : std::uint8_t { kReading, kOffering, kDeferred, kPaused };

  std::unique_ptr<Session> session_;
  State state_ = State::kReading;
  std::string held_;
  std::deque<Slot> slots_;
  std::size_t items_ = 0;
  std::size_t bytes_ = 0;
  bool answered_ = false;
  std::size_t awaited_ = 0;  // small requests in a row that came after all earlier answers
  std::optional<Status> ending_;
  bool finished_ = false;
};

void Dispatcher::accept_pipelined(int method, Loop& loop) {
  std::make_shared<PipelinedCall>(*this, method, loop)->await();
}

}  // namespace varve::net
