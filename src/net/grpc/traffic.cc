#include "net/grpc/traffic.h"

#include "base/limits.h"
#include "net/grpc/method.h"

namespace varve::net {
namespace {

constexpr std::size_t kMaxCalls = 131'072;
// Requests up to this size are bounded by their number, so that large ones cannot crowd them out.
constexpr std::size_t kUncountedBytes = 4 * kKiB;

}  // namespace

Traffic::Ticket::Ticket(Traffic& traffic) : traffic_(traffic) {
  const std::scoped_lock lock(traffic_.mutex_);
  ++traffic_.tickets_;
}

Traffic::Ticket::~Ticket() {
  const std::scoped_lock lock(traffic_.mutex_);
  --traffic_.tickets_;
  if (bytes_) {
    --traffic_.admitted_;
    if (open_ended_) --traffic_.open_ended_;
    traffic_.free_bytes_ += *bytes_;
    traffic_.interrupts_.erase(this);
  }
  if (traffic_.stopping_) traffic_.left_.notify_all();
}

Status Traffic::Ticket::admit(std::size_t request_bytes, std::function<void()> interrupt,
                              bool open_ended) {
  const std::size_t bytes = request_bytes > kUncountedBytes ? request_bytes : 0;
  const std::scoped_lock lock(traffic_.mutex_);
  if (traffic_.stopping_) return shutting_down();
  if (traffic_.admitted_ == kMaxCalls) {
    return fail(Code::kBusy, "the server has too many calls in hand", {}, "try again later");
  }
  if (bytes > traffic_.free_bytes_) {
    return fail(Code::kBusy, "the server has too many large requests in hand", {},
                "try again later");
  }
  ++traffic_.admitted_;
  traffic_.free_bytes_ -= bytes;
  bytes_ = bytes;
  open_ended_ = open_ended;
  if (open_ended) ++traffic_.open_ended_;
  if (interrupt) traffic_.interrupts_.emplace(this, Interrupter{std::move(interrupt), open_ended});
  return {};
}

void Traffic::drain() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  for (const auto& [ticket, call] : interrupts_) {
    if (call.open_ended) call.interrupt();
  }
}

bool Traffic::wait_until_drained(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  return left_.wait_for(lock, patience, [this] { return admitted_ == open_ended_; });
}

void Traffic::stop(std::chrono::milliseconds grace) {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  for (const auto& [ticket, call] : interrupts_) call.interrupt();
  left_.wait_for(lock, grace, [this] { return admitted_ == 0; });
}

bool Traffic::stopping() const {
  const std::scoped_lock lock(mutex_);
  return stopping_;
}

void Traffic::wait_until_empty() {
  std::unique_lock lock(mutex_);
  left_.wait(lock, [this] { return tickets_ == 0; });
}

bool is_open_ended(const Method& method) {
  const auto* const threaded = std::get_if<Threaded>(&method.handler);
  if (threaded == nullptr) return std::holds_alternative<Pipelined>(method.handler);
  return threaded->lane == Lane::kFeeds;
}

std::unexpected<Error> shutting_down() {
  return fail(Code::kUnavailable, "the server is shutting down");
}

bool is_shutting_down(const Error& error) {
  return error.code == Code::kUnavailable && error.cause == shutting_down().error().cause;
}

}  // namespace varve::net
