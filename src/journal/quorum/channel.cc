#include "journal/quorum/channel.h"

#include <algorithm>
#include <utility>

namespace varve::journal {
namespace {

// A node that is this far behind is left out until the next segment.
constexpr std::uint64_t kMostQueuedBytes = 16 * kMiB;
constexpr std::size_t kMostQueuedCalls = 16'384;
constexpr std::uint64_t kMostJoinedBytes = 4 * kMiB;
constexpr Millis kVettedTime = 1000;
// The slowest transfer that counts as working: about 10 MB/s.
constexpr std::uint64_t kBytesPerMilli = 10 * kKiB;

bool begins_segment(Method method) {
  return method == Method::kStartLogSegment || method == Method::kAcceptRecovery;
}

bool continues_segment(Method method) {
  return method == Method::kJournal || method == Method::kFinalizeLogSegment;
}

void conclude(const Call& call, const Answer& answer) {
  if (call.done) call.done(answer);
}

}  // namespace

Call state_call(std::function<void(const Answer&)> done) {
  return {.method = Method::kGetJournalState,
          .encode = [](const Stamp& stamp) { return naming_request(stamp.journal); },
          .done = std::move(done)};
}

Millis patience_for(const Quorum& quorum, std::uint64_t bytes) {
  return quorum.timeout + static_cast<Millis>(bytes / kBytesPerMilli);
}

// Hadoop has no exception classes for these two.
bool is_fenced(const Refusal& refusal) {
  return refusal.message.contains("is less than the last promised epoch") ||
         refusal.message.contains("<= last promise");
}

bool is_foreign(const Refusal& refusal) {
  return refusal.message.contains("Incompatible namespaceID") ||
         refusal.message.contains("Incompatible clusterID");
}

bool is_unformatted(const Refusal& refusal) {
  return refusal.exception.ends_with("JournalNotFormattedException");
}

std::string first_line(const Refusal& refusal) {
  return refusal.message.substr(0, refusal.message.find('\n'));
}

void Channel::post(Call call) {
  if (queued_bytes_ >= kMostQueuedBytes || queue_.size() >= kMostQueuedCalls) {
    abandon({.message = "it has fallen too far behind"});
  }
  // A node that accepts a recovery has the segment, and may then finalize it.
  if (begins_segment(call.method)) in_step_ = true;
  if (continues_segment(call.method) && !in_step_) return conclude(call, std::unexpected(trouble_));
  const bool repeats =
      call.method == Method::kHeartbeat || call.method == Method::kGetEditLogManifest;
  if (repeats && !queue_.empty() && queue_.back().method == call.method) queue_.pop_back();
  if (call.frames) queued_bytes_ += call.frames->size();
  queue_.push_back(std::move(call));
}

std::optional<Channel::Request> Channel::next(Stamp stamp, Millis now) {
  if (flying_ || queue_.empty()) return std::nullopt;
  // A node that has not been heard from may have been restarted on another folder.
  if (now - std::exchange(called_at_, now) > quorum_->scaled(kVettedTime)) vetted_ = false;
  // Of all calls only newEpoch checks whose journal a node has. No node grants epoch 0, so asking
  // for it is that check and nothing more.
  const Method method = queue_.front().method;
  if (!vetted_ && quorum_->identity.namespace_id != 0 && method != Method::kIsFormatted &&
      method != Method::kFormat) {
    flying_ = {.deadline = now + quorum_->timeout, .vetting = true};
    return Request{Method::kNewEpoch, new_epoch_request(stamp.journal, quorum_->identity, 0)};
  }
  stamp.serial = serial_++;
  Call call = take();
  Request request = call.frames ? join_batches(call, stamp) : Request{method, call.encode(stamp)};
  const Millis deadline = now + patience_for(*quorum_, call.bytes);
  flying_ = {std::move(call), deadline};
  return request;
}

Call Channel::take() {
  Call call = std::move(queue_.front());
  queue_.pop_front();
  if (call.frames) queued_bytes_ -= call.frames->size();
  return call;
}

Channel::Request Channel::join_batches(Call& call, const Stamp& stamp) {
  std::string frames = *std::exchange(call.frames, nullptr);
  while (!queue_.empty() && queue_.front().frames &&
         frames.size() + queue_.front().frames->size() <= kMostJoinedBytes) {
    Call later = take();
    frames += *later.frames;
    call.run.count += later.run.count;
    call.done = std::move(later.done);
  }
  call.bytes = frames.size();
  return {Method::kJournal, journal_request(stamp, call.run, std::move(frames))};
}

void Channel::answer(const Answer& answer) {
  const Flight flight = *std::exchange(flying_, std::nullopt);
  const Call& call = flight.call;
  const bool unknown = !answer && (answer.error().exception.empty() ||
                                   is_unformatted(answer.error()) || is_foreign(answer.error()));
  vetted_ = !unknown && (vetted_ || flight.vetting);
  conclude(call, answer);
  if (unknown) return abandon(answer.error());
  if (answer && call.method == Method::kJournal) written_segment_ = call.run.segment;
  if (!answer && (continues_segment(call.method) || begins_segment(call.method))) {
    fall_out_of_step(answer.error());
  }
}

void Channel::abandon(const Refusal& why) {
  while (!queue_.empty()) conclude(take(), std::unexpected(why));
  in_step_ = false;
  trouble_ = why;
}

// What waits is of no use to it, up to the start of another segment.
void Channel::fall_out_of_step(const Refusal& why) {
  std::deque<Call> others;
  while (!queue_.empty() && !begins_segment(queue_.front().method)) {
    Call call = take();
    if (continues_segment(call.method)) {
      conclude(call, std::unexpected(why));
    } else {
      others.push_back(std::move(call));
    }
  }
  if (queue_.empty()) in_step_ = false;
  vetted_ = false;
  queue_.insert(queue_.begin(), others.begin(), others.end());
  trouble_ = why;
}

std::optional<Millis> Channel::deadline() const {
  return flying_ ? std::optional(flying_->deadline) : std::nullopt;
}

}  // namespace varve::journal
