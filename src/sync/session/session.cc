#include "sync/session/session.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/logging.h"

namespace varve::sync::session {
namespace {

constexpr Millis kAuthenticationTime = 10'000;
constexpr Millis kCommitPatience = 60'000;
constexpr Millis kExpiryCheckInterval = 60'000;  // wall time may jump
constexpr Millis kExpiryGrace = 30'000;

constexpr std::size_t kMostAnonymousBytes = 32 * kKiB;
constexpr std::size_t kMostControlBytes = kMiB;  // any frame but a SatOpLog
// Reading pauses at any of these.
constexpr std::size_t kMostWaitingCalls = 16;
constexpr std::size_t kMostUnsentBytes = 16 * kMiB;
// An echo may come before the writer's answer, and a device that stops and starts waits for
// neither.
constexpr std::size_t kMostUploadsUnanswered = 2;

bool may_pass(Code code) {
  return code != Code::kDamaged && code != Code::kIo && code != Code::kUnsupported;
}

}  // namespace

Session::Session(Context& context, std::shared_ptr<Socket> socket, Vintage vintage)
    : context_(context),
      socket_(std::move(socket)),
      vintage_(vintage),
      deadline_(*context.loop),
      call_overdue_(*context.loop),
      count_(*context.loop),
      upload_overdue_(*context.loop) {}

void Session::begin() {
  deadline_.set(kAuthenticationTime,
                [this] { close(Farewell::kPolicy, "not authenticated in time"); });
  read_on();
}

void Session::receive(std::string frame) {
  if (closed_) return;
  if (has_expired()) {
    late_frame_ = std::move(frame);
    return watch_expiry();
  }
  reading_ = false;
  if (frame.empty()) {
    return refuse_frame(sat::SatErrorResp::INVALID_REQUEST, {.cause = "a message is empty"});
  }
  const auto type = static_cast<FrameType>(frame[0]);
  if (device_.empty() && type != FrameType::kRequest) {
    return refuse_frame(sat::SatErrorResp::AUTH_REQUIRED, {.cause = "authenticate first"});
  }
  if (const Status status = take_frame(type, std::move(frame)); !status) {
    return refuse_frame(sat::SatErrorResp::INVALID_REQUEST, status.error());
  }
  serve_calls();
  upload_next();
}

Status Session::take_frame(FrameType type, std::string frame) {
  const std::string_view body = std::string_view(frame).substr(1);
  if (type != FrameType::kOpLog && body.size() > kMostControlBytes) {
    return fail(Code::kLimit, fmt::format("a message takes more than {} bytes", kMostControlBytes));
  }
  switch (type) {
    case FrameType::kRequest: {
      Call call{.arrived = context_.clock().elapsed()};
      if (!parse_body(body, call.request)) return fail(Code::kInvalid, "a call is malformed");
      calls_.push_back(std::move(call));
      return {};
    }
    case FrameType::kResponse:
      return take_response(body);
    case FrameType::kAck: {
      sat::SatOpLogAck ack;
      if (!parse_body(body, ack)) return fail(Code::kInvalid, "a SatOpLogAck is malformed");
      if (stream_) stream_->acknowledge(ack.transaction_id());
      return {};
    }
    case FrameType::kRelation:
    case FrameType::kOpLog:
      if (!has_started_) return fail(Code::kInvalid, "replication has not started");
      if (!uploads_) return {};  // it was on its way at the stop, and will come again
      if (type == FrameType::kRelation) return uploads_->read_relation(body);
      uploads_->give_ops(std::move(frame));
      return {};
    case FrameType::kError:
      close(Farewell::kRefused, "the device reported an error");
      return {};
    default:
      return fail(Code::kInvalid, fmt::format("a device sends no message of type {}", raw(type)));
  }
}

Status Session::take_response(std::string_view body) {
  sat::SatRpcResponse response;
  if (!parse_body(body, response)) return fail(Code::kInvalid, "an answer is malformed");
  if (response.method() != "startReplication") return {};
  sat::SatInStartReplicationResp started;
  if (response.has_error() || !parse_body(response.message(), started) || started.has_err()) {
    refuse_frame(sat::SatErrorResp::REPLICATION_FAILED, {.cause = "the device does not upload"});
  }
  return {};
}

void Session::ponged(std::uint64_t ping) {
  if (stream_) stream_->ponged(ping);
}

void Session::drained() {
  if (stream_) stream_->pump();
  read_on();
}

void Session::read_on() {
  if (closed_ || reading_) return;
  if (calls_.size() >= (device_.empty() ? 1 : kMostWaitingCalls)) return;
  if (uploads_ && (uploads_->full() || uploads_->has_unread())) return;
  if (socket_->backlog() >= kMostUnsentBytes) return socket_->report_drain();
  reading_ = true;
  socket_->read(device_.empty() ? kMostAnonymousBytes : most_upload_bytes());
}

// Well above what can be committed: a device cannot split a transaction, so one that is too large
// must get as far as its refusal.
std::size_t Session::most_upload_bytes() const {
  return std::max(4 * context_.limits().max_transaction_bytes, 16 * kMiB);
}

void Session::upload_next() {
  if (closed_ || !uploads_) return read_on();
  if (const Status status = uploads_->read_some(); !status) {
    return refuse_frame(sat::SatErrorResp::INVALID_REQUEST, status.error());
  }
  std::optional<v1::Upload> next;
  if (stream_ && !stream_->owes_echo() && uploads_unanswered_ < kMostUploadsUnanswered) {
    next = uploads_->take();
  }
  if (next) {
    v1::SyncChange change;
    *change.mutable_upload() = for_the_writer(*next);
    const auto upload = std::make_shared<const v1::Upload>(*std::move(next));
    stream_->expect_echo(upload);
    ++uploads_unanswered_;
    commit(std::move(change), upload_overdue_, [this, upload](const Status& status) {
      if (!status) return give_up(status.error());
      const bool held_up_others = uploads_unanswered_-- == kMostUploadsUnanswered;
      if (stream_) stream_->settle(*upload);
      if (held_up_others) upload_next();
    });
  }
  if (uploads_->has_unread() && !uploads_->full() && !std::exchange(parsing_soon_, true)) {
    relay(context_.loop, weak_from_this(), [](Session& self) {
      self.parsing_soon_ = false;
      self.upload_next();
    })();
  }
  read_on();
}

// One that another server would not take in a message goes without its operations, to be refused.
v1::Upload Session::for_the_writer(const v1::Upload& upload) const {
  const std::size_t bytes = upload.ByteSizeLong();
  if (bytes <= most_upload_bytes() / 8 * 3) return upload;
  v1::Upload heading;
  heading.set_device(upload.device());
  heading.set_lsn(upload.lsn());
  heading.set_timestamp(upload.timestamp());
  heading.set_withheld_bytes(bytes);
  return heading;
}

void Session::commit(v1::SyncChange change, Alarm& overdue, Committed then) {
  change.set_database(channel_->database());
  overdue.set(kCommitPatience, [this] { give_up({Code::kTimeout, "the writer does not answer"}); });
  // By then the alarm may be another commit's.
  auto finish = [&overdue, mine = overdue.key(), then = std::move(then)](Session& self,
                                                                         const Status& status) {
    if (self.closed_) return;
    if (overdue.key() == mine) overdue.cancel();
    if (!self.channel_->health()) return self.give_up(self.channel_->health().error());
    then(status);
  };
  auto wait = [finish = std::move(finish)](Session& self, const Result<v1::SyncOutcome>& outcome) {
    if (!outcome) return finish(self, std::unexpected(outcome.error()));
    self.when_channel_at(outcome->t(), [weak = self.weak_from_this(), finish] {
      if (const auto alive = weak.lock()) finish(*alive, Status());
    });
  };
  context_.commit(std::move(change), relay(context_.loop, weak_from_this(), std::move(wait)));
}

// A channel that is far behind must not gather the tasks of connections that have gone.
void Session::when_channel_at(T t, Loop::Task task) {
  if (closed_) return;
  std::erase_if(waits_, [&](const Channel::Wait& wait) { return wait.t <= channel_->stage().t; });
  waits_.push_back(channel_->when_at(t, std::move(task)));
}

bool Session::has_expired() const { return !device_.empty() && context_.clock().now() >= expires_; }

void Session::watch_expiry() {
  const Millis left = expires_ - context_.clock().now();
  // Half a snapshot would make the client empty its tables. Its rows are from before the expiry.
  const bool delivering = stream_ && stream_->sends_snapshot() && left > -kExpiryGrace;
  if (left <= 0 && !delivering) return close(Farewell::kExpired, "JWT-expired");
  deadline_.set(left > 0 ? std::min(left, kExpiryCheckInterval) : left + kExpiryGrace,
                [this] { watch_expiry(); });
  if (left > 0 && late_frame_) receive(*std::exchange(late_frame_, std::nullopt));
}

Result<Device> Session::own_device() const { return active_device(channel_->stage().db, device_); }

void Session::device_changes(const Stage& next) {
  const Result<std::optional<Device>> device = find_device(next.db, device_);
  if (!device) return give_up(device.error());
  if (!*device || (*device)->revoked) return close(Farewell::kPolicy, "the device is revoked");
  if (stream_) stream_->claims_become((*device)->claims);
}

void Session::replaced() { close(Farewell::kReplaced, "the device has connected anew"); }

void Session::channel_failed(const Error& error) { give_up(error); }

void Session::echoed() { upload_next(); }

void Session::transferred() {
  if (has_expired()) return watch_expiry();
  if (std::exchange(stopping_, false)) stop_replication();
}

void Session::stream_failed(const Error& error) { give_up(error); }

// The cause may name what the device is not to see, so only its kind is sent.
void Session::give_up(const Error& error) {
  if (closed_) return;
  const bool passing = may_pass(error.code);
  report(passing ? Severity::kInfo : Severity::kWarning,
         fmt::format("a device is disconnected: {}", error.message()));
  close(passing ? Farewell::kTryLater : Farewell::kFault, code_name(error.code));
}

void Session::refuse_frame(sat::SatErrorResp::ErrorCode code, const Error& error) {
  sat::SatErrorResp response;
  response.set_error_type(code);
  response.set_message(error.message());
  socket_->send(frame_of(FrameType::kError, response));
  close(error.code == Code::kLimit ? Farewell::kTooLarge : Farewell::kRefused,
        sat::SatErrorResp::ErrorCode_Name(code));
}

void Session::close(Farewell code, std::string_view reason) {
  if (std::exchange(closed_, true)) return;
  socket_->close(raw(code), std::string(reason));
  for (Alarm* alarm : {&deadline_, &call_overdue_, &upload_overdue_}) alarm->cancel();
  count_.cancel();
  for (const Channel::Wait& wait : waits_) channel_->cancel(wait);
  if (stream_) stream_->stop();
  if (device_.empty()) return;
  channel_->dismiss(device_, *this);
  context_.roster.remove(channel_->database(), device_);
}

}  // namespace varve::sync::session
