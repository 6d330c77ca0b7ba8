#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sync/session/context.h"
#include "sync/session/requests.h"
#include "sync/session/stream.h"
#include "sync/session/upload_reader.h"

namespace varve::sync::session {

// WebSocket close codes. A client connects again after any but kExpired.
enum class Farewell : std::uint16_t {
  kShutdown = 1001,
  kRefused = 1007,
  kPolicy = 1008,
  kTooLarge = 1009,
  kFault = 1011,
  kTryLater = 1013,
  kExpired = 4000,
  kReplaced = 4001,
};

// One connection. Three things go on side by side, so that none waits for another: the device's
// calls, one at a time (calls.cc); its uploads, one at a time; and the stream down to it.
// Threads: the loop's.
class Session final : public Guest,
                      public StreamOwner,
                      public std::enable_shared_from_this<Session> {
 public:
  Session(Context& context, std::shared_ptr<Socket> socket, Vintage vintage);

  void begin();
  void receive(std::string frame);
  void ponged(std::uint64_t ping);
  void drained();
  // It must be called before the session is destroyed. Later calls do nothing.
  void close(Farewell code, std::string_view reason);

  void device_changes(const Stage& next) override;
  void replaced() override;
  void channel_failed(const Error& error) override;
  void echoed() override;
  void transferred() override;
  void stream_failed(const Error& error) override;

 private:
  struct Call {
    sat::SatRpcRequest request;
    Millis arrived = 0;
  };
  using Committed = std::function<void(const Status&)>;

  Status take_frame(FrameType type, std::string frame);
  Status take_response(std::string_view body);
  void read_on();
  void upload_next();
  [[nodiscard]] v1::Upload for_the_writer(const v1::Upload& upload) const;
  [[nodiscard]] bool has_expired() const;
  void watch_expiry();
  // Calls `then` with a refusal, or once the channel shows the change; never after the close.
  void commit(v1::SyncChange change, Alarm& overdue, Committed then);
  void when_channel_at(T t, Loop::Task task);
  // For trouble that is not the device's fault.
  void give_up(const Error& error);
  void refuse_frame(sat::SatErrorResp::ErrorCode code, const Error& error);
  [[nodiscard]] std::size_t most_upload_bytes() const;
  [[nodiscard]] Result<Device> own_device() const;

  // These concern the oldest call. An error that they return goes to give_up().
  void serve_calls();
  Status serve_call();
  void answer(const google::protobuf::MessageLite& response);
  void refuse_call(sat::SatErrorResp::ErrorCode code, const std::string& message, bool then_close);
  void end_call();
  void call_device(std::string_view method, const google::protobuf::MessageLite& request);
  Status authenticate(const sat::SatAuthReq& request);
  void greeted(const std::string& device, const auth::Identity& identity, const Status& status);
  Status start_replication(const sat::SatInStartReplicationReq& request);
  void open_stream(Progress progress);
  void stop_replication();
  Status subscribe(const sat::SatSubsReq& request);
  void counted(const v1::Subscription& subscription, ShapeChange change, Result<bool> too_large);
  void answer_subscription(const std::string& id, const SubscriptionRefusal* refusal);
  Status unsubscribe(const sat::SatUnsubsReq& request);

  Context& context_;
  std::shared_ptr<Socket> socket_;
  Vintage vintage_;
  bool closed_ = false;
  bool reading_ = false;

  std::shared_ptr<Channel> channel_;
  std::vector<Channel::Wait> waits_;  // some may be over
  std::string device_;                // empty until it is authenticated
  std::string user_;
  Millis expires_ = 0;
  Alarm deadline_;  // for authenticating, then of the token
  // It came after the expiry, and waits for a renewal that may be under way. Nothing is read past
  // it: a later upload would make the device take this one for done.
  std::optional<std::string> late_frame_;

  std::list<Call> calls_;
  bool serving_ = false;
  Alarm call_overdue_;
  Job count_;                       // of a subscription's rows
  std::uint64_t counts_ended_ = 0;  // tells a count that has been given up from the next
  bool stopping_ = false;           // the call waits for the end of a transfer
  std::uint32_t own_calls_ = 0;

  bool has_started_ = false;
  std::unique_ptr<UploadReader> uploads_;  // while it replicates
  bool parsing_soon_ = false;
  std::size_t uploads_unanswered_ = 0;  // by the writer
  Alarm upload_overdue_;
  std::shared_ptr<Stream> stream_;  // likewise, but a little later
};

}  // namespace varve::sync::session
