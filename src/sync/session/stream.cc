#include "sync/session/stream.h"

#include <algorithm>

#include "sync/devices.h"
#include "sync/tags.h"

namespace varve::sync::session {
namespace {

constexpr std::size_t kMostLiveBacklog = kMiB;
// Small, because the answers to calls wait behind it.
constexpr std::size_t kMostTransferBacklog = 256 * kKiB;
// The datoms that the loop will look through to let a stream join again.
constexpr std::uint64_t kMostGapVolume = 32'768;
// A proxy may swallow pings. By now the device has the answer anyway.
constexpr Millis kPongPatience = 5'000;
constexpr std::size_t kMostChangesOwed = 2 * kMaxSubscriptions;
constexpr std::size_t kMostChangeBytes = 4 * kMiB;

// The device chooses the number and the length of all of these.
std::size_t bytes_held_by(const ShapeChange& change) {
  std::size_t bytes = 0;
  for (const std::string& id : change.ids) bytes += sizeof(std::string) + id.size();
  for (const std::string& id : change.requests) bytes += sizeof(std::string) + id.size();
  if (!change.uncounted) return bytes;
  for (const v1::DeviceShape& shape : *change.uncounted) bytes += shape.SpaceUsedLong();
  return bytes;
}

// A client loses a transaction whose time it cannot make a date of.
bool is_plausible_time(Millis time) {
  constexpr Millis kYear10000 = 253'402'300'800'000;
  return time >= 0 && time < kYear10000;
}

}  // namespace

Stream::Stream(Line line, Progress progress)
    : line_(std::move(line)),
      progress_(std::move(progress)),
      pong_overdue_(*line_.context.loop),
      fetch_(*line_.context.loop) {}

void Stream::stop() {
  if (std::exchange(stopped_, true)) return;
  fetch_.cancel();
  pong_overdue_.cancel();
  leave();
}

void Stream::change_shapes(ShapeChange change) {
  if (change.kind != ShapeChange::Kind::kResume) {
    line_.socket.ping(std::to_string(++pings_));
    pong_overdue_.set(kPongPatience, [this] { ponged(pings_); });
  }
  change_bytes_ += bytes_held_by(changes_.emplace_back(std::move(change)));
  pump();
}

bool Stream::owes_too_much() const {
  return changes_.size() >= kMostChangesOwed || change_bytes_ >= kMostChangeBytes;
}

void Stream::expect_echo(std::shared_ptr<const v1::Upload> upload) {
  upload_ = std::move(upload);
  settled_ = false;
}

void Stream::settle(const v1::Upload& upload) {
  if (&upload != upload_.get()) return;  // it has been echoed
  settled_ = true;
  pump();
}

// A client may acknowledge what it got on an earlier connection, so a strange id is no fault.
void Stream::acknowledge(std::uint64_t transaction) {
  if (transaction <= acknowledged_) return;
  acknowledged_ = transaction;
  if (!transfer_) acknowledged_ = std::min(acknowledged_, progress_.transactions);
  pump();
}

void Stream::ponged(std::uint64_t ping) {
  pongs_ = std::clamp(ping, pongs_, pings_);
  if (pongs_ == pings_) pong_overdue_.cancel();
  pump();
}

void Stream::claims_become(const where::Claims& claims) {
  if (!live_ || claims == holding_.claims) return;
  leave();
  pump_soon();
}

void Stream::pump_soon() { relay(line_.context.loop, weak_from_this(), &Stream::pump)(); }

void Stream::pump() {
  if (stopped_) return;
  if (const Status status = advance(); !status) line_.owner.stream_failed(status.error());
}

Status Stream::advance() {
  if (transfer_) {
    fetch_portion();
    return {};
  }
  const bool change_due = changes_.size() > pings_ - pongs_;
  if (line_.socket.backlog() > kMostLiveBacklog) {
    leave();
    line_.socket.report_drain();
    return {};
  }
  if (change_due) {
    begin_transfer(true);
    return {};
  }
  if (must_pause()) {
    leave();
    return {};
  }
  if (!live_) return rejoin();
  if (!settled_) return {};
  const Stage& stage = line_.channel.stage();
  News none(stage, {stage, line_.channel.view_of(*this)}, {});
  VARVE_ASSIGN(const bool sent, send_news(none, true));
  if (sent) {
    pump_soon();
  } else {
    begin_transfer(false);
  }
  return {};
}

// Whether the device has left too much unacknowledged. That never holds up an echo, since the
// acknowledgement may be behind more uploads than are read ahead.
bool Stream::must_pause() {
  const std::uint64_t window = line_.context.options.window;
  const std::uint64_t open = progress_.transactions - acknowledged_;
  // It opens late, since each pause costs a difference.
  window_shut_ = open >= window || (window_shut_ && open > window / 2);
  return window_shut_ && !upload_;
}

void Stream::leave() {
  if (!std::exchange(live_, false)) return;
  holding_.view = line_.channel.leave(*this);
  progress_.lsn.position.t = line_.channel.stage().t;
  volume_ = line_.channel.volume();
}

void Stream::dropped(T t, std::unique_ptr<View> view) {
  live_ = false;
  holding_.view = std::move(view);
  progress_.lsn.position.t = t;
  volume_ = line_.channel.volume();
  pump_soon();
}

// Goes live if only a short step is missing, else begins a transfer.
Status Stream::rejoin() {
  Channel& channel = line_.channel;
  const Stage& stage = channel.stage();
  VARVE_ASSIGN(const Device device, active_device(stage.db, line_.device));
  if (!holding_.view || holding_.layout != stage.layout->since ||
      holding_.claims != device.claims || channel.volume() - volume_ > kMostGapVolume) {
    begin_transfer(false);
    return {};
  }
  if (progress_.lsn.position.t != stage.t) {
    const Stage from = stage.moved_to(progress_.lsn.position.t);
    VARVE_ASSIGN(const Step step, Step::between(from, stage, nullptr));
    VARVE_ASSIGN(std::optional<Moves> moves, holding_.view->advance(step, kLoopBudget));
    bool sent = moves.has_value();
    if (moves && count_moves(*moves) > 0) {
      News news(from, {stage, *holding_.view}, *std::move(moves));
      news.instant = stage.db.instant();
      VARVE_ASSIGN(sent, send_news(news, settled_));
    }
    if (stopped_) return {};
    if (!sent) {
      holding_.view = nullptr;
      begin_transfer(false);
      return {};
    }
  }
  channel.join(*this, holding_.key, std::move(holding_.view));
  live_ = true;
  return advance();
}

void Stream::hear(News& news) {
  const stored::Origin* origin = news.origin ? &*news.origin : nullptr;
  const bool own = upload_ && origin != nullptr && origin->device() == line_.device &&
                   origin->upload().lsn() == upload_->lsn() &&
                   origin->upload().timestamp() == upload_->timestamp();
  settled_ = settled_ || own;
  const Result<bool> sent = send_news(news, own);
  if (!sent) return line_.owner.stream_failed(sent.error());
  if (stopped_) return;
  if (!*sent) {
    line_.channel.leave(*this);
    dropped(news.from().t, nullptr);
  } else if (must_pause() || line_.socket.backlog() > kMostLiveBacklog) {
    leave();
    pump_soon();
  }
}

// One transaction, which brings the device to the channel's stage. False if it is too large.
Result<bool> Stream::send_news(News& news, bool with_echo) {
  Heading heading{.origin = std::string(kServerOrigin), .timestamp = news.instant};
  const std::size_t most_rows = line_.context.options.max_transaction_rows;
  std::optional<OpLogs> echo;
  const OpLogs* ops = nullptr;
  if (with_echo) {
    VARVE_ASSIGN(echo, news.ops_with(upload_.get(), line_.vintage, most_rows));
    if (!echo) return false;
    ops = &*echo;
    heading.origin = line_.device;
    heading.timestamp = upload_->timestamp();
    progress_.lsn.echoed = upload_->lsn();
  } else {
    VARVE_ASSIGN(ops, news.ops(line_.vintage, most_rows));
    if (ops == nullptr) return false;
    // The device's own origin would make it forget a write whose echo is yet to come.
    if (news.origin && news.origin->device() != line_.device) {
      heading.origin = news.origin->device();
      const Millis time = news.origin->upload().timestamp();
      if (is_plausible_time(time)) heading.timestamp = time;
    }
  }
  VARVE_ASSIGN(progress_.lsn.position, line_.channel.position());
  heading.id = ++progress_.transactions;
  heading.lsn = progress_.sealed_lsn();
  OpLogs out;
  out.begin(heading);
  out.append(*ops);
  out.commit(heading);
  for (std::string& frame : out.take()) line_.socket.send(std::move(frame));
  if (with_echo) finish_echo();
  return true;
}

void Stream::begin_transfer(bool with_change) {
  leave();
  Errand errand{.device = line_.device,
                .vintage = line_.vintage,
                .limits = line_.context.limits(),
                .options = line_.context.options,
                .to = line_.channel.stage(),
                .progress = progress_,
                .holding = std::move(holding_),
                .echo = settled_ ? upload_ : nullptr};
  if (with_change) {
    change_bytes_ -= bytes_held_by(changes_.front());
    errand.change = std::move(changes_.front());
    changes_.pop_front();
  }
  with_snapshot_ = with_change && errand.change->kind == ShapeChange::Kind::kSubscribe;
  volume_ = line_.channel.volume();
  transfer_ = std::make_shared<Transfer>(std::move(errand));
  fetch_portion();
}

void Stream::fetch_portion() {
  if (fetching_) return;
  if (line_.socket.backlog() > kMostTransferBacklog) return line_.socket.report_drain();
  fetching_ = true;
  auto send = relay(line_.context.loop, weak_from_this(), &Stream::send_portion);
  fetch_.start([transfer = transfer_, send = std::move(send)](const Cancellation& stop) {
    send(transfer->next(stop));
  });
}

void Stream::send_portion(Result<std::vector<std::string>> frames) {
  fetching_ = false;
  if (stopped_) return;
  if (!frames) return line_.owner.stream_failed(frames.error());
  for (std::string& frame : *frames) line_.socket.send(std::move(frame));
  if (transfer_->done()) end_transfer();
  pump();
}

void Stream::end_transfer() {
  const std::shared_ptr<Transfer> transfer = std::move(transfer_);
  Errand& errand = transfer->errand();
  if (transfer->refused()) {
    return line_.owner.stream_failed(
        {Code::kLimit, too_large_message(errand.options.max_snapshot_rows)});
  }
  progress_ = std::move(errand.progress);
  holding_ = std::move(errand.holding);
  acknowledged_ = std::min(acknowledged_, progress_.transactions);
  if (errand.echo) finish_echo();
  line_.owner.transferred();
}

void Stream::finish_echo() {
  upload_ = nullptr;
  settled_ = false;
  line_.owner.echoed();
}

}  // namespace varve::sync::session
