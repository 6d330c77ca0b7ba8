#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <string>

#include "sync/session/context.h"
#include "sync/session/transfer.h"

namespace varve::sync::session {

// What a stream tells its session.
class StreamOwner {
 public:
  virtual ~StreamOwner() = default;

  // It is ready for the next upload.
  virtual void echoed() = 0;
  virtual void transferred() = 0;
  virtual void stream_failed(const Error& error) = 0;
};

// All that goes down to one device, in order. It is live, and hears of each commit that concerns
// it, for as long as the device keeps up. Otherwise it only remembers how far it got, and catches
// up later by a transfer. So it queues no rows.
// Threads: the loop's.
class Stream final : public Listener, public std::enable_shared_from_this<Stream> {
 public:
  struct Line {
    Context& context;
    StreamOwner& owner;
    Socket& socket;
    Channel& channel;
    std::string device;
    Vintage vintage;
  };

  Stream(Line line, Progress progress);
  ~Stream() override { stop(); }

  // Nothing is sent after this.
  void stop();
  // The first must resume. The rows of any other wait until the device has seen the answer to its
  // call, since it loses those that arrive with that.
  void change_shapes(ShapeChange change);
  // The upload is being committed. There is one at a time.
  void expect_echo(std::shared_ptr<const v1::Upload> upload);
  // The channel has reached its outcome.
  void settle(const v1::Upload& upload);

  void acknowledge(std::uint64_t transaction);
  void ponged(std::uint64_t ping);
  // Does whatever is due.
  void pump();
  void claims_become(const where::Claims& claims);

  [[nodiscard]] bool transferring() const { return transfer_ != nullptr; }
  [[nodiscard]] bool sends_snapshot() const { return transfer_ && with_snapshot_; }
  [[nodiscard]] bool owes_echo() const { return upload_ != nullptr; }
  // Whether so many changes await their rows that it should be given no more.
  [[nodiscard]] bool owes_too_much() const;

  void hear(News& news) override;
  void dropped(T t, std::unique_ptr<View> view) override;

 private:
  void pump_soon();
  Status advance();
  [[nodiscard]] bool must_pause();
  void leave();
  Status rejoin();
  Result<bool> send_news(News& news, bool with_echo);
  void begin_transfer(bool with_change);
  void fetch_portion();
  void send_portion(Result<std::vector<std::string>> frames);
  void end_transfer();
  void finish_echo();

  Line line_;
  Progress progress_;         // while live, its t is really the channel's
  Holding holding_;           // while live, the channel has its view
  std::uint64_t volume_ = 0;  // the channel's, when it was at `progress_`
  bool live_ = false;
  bool stopped_ = false;

  std::uint64_t acknowledged_ = 0;
  bool window_shut_ = false;

  std::shared_ptr<const v1::Upload> upload_;
  bool settled_ = false;

  std::list<ShapeChange> changes_;
  std::size_t change_bytes_ = 0;
  std::uint64_t pings_ = 0;  // one for each change but the first
  std::uint64_t pongs_ = 0;
  Alarm pong_overdue_;

  std::shared_ptr<Transfer> transfer_;
  bool with_snapshot_ = false;
  bool fetching_ = false;  // a worker has the transfer
  Job fetch_;
};

}  // namespace varve::sync::session
