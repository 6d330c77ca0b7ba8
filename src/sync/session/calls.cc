// A session's remote procedure calls.
//
// A client does not try again after a call that is refused, only after one that gets no answer. So
// trouble that may pass closes the socket instead.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/bytes.h"
#include "sync/session/session.h"
#include "sync/tags.h"

namespace varve::sync::session {
namespace {

// A client gives up on a call after 3 s.
constexpr Millis kCountingTime = 1'500;
constexpr Millis kAnsweringTime = 2'900;
constexpr int kSecretWords = 4;

// Once a subscription has replaced another of the same key, 0.12.1 cancels the old one again on
// every connection, together with "HASH:KEY", and throws if a batch then names it.
bool is_stale_cancellation(const sat::SatUnsubsReq& request) {
  return std::ranges::any_of(request.subscription_ids(),
                             [](const std::string& id) { return id.contains(':'); });
}

}  // namespace

void Session::serve_calls() {
  if (!closed_ && !serving_ && !calls_.empty()) {
    serving_ = true;
    if (const Status status = serve_call(); !status) give_up(status.error());
  }
  read_on();
}

Status Session::serve_call() {
  const sat::SatRpcRequest& call = calls_.front().request;
  const auto with_request = [&]<typename Request>(Status (Session::*serve)(const Request&)) {
    Request request;
    if (parse_body(call.message(), request)) return (this->*serve)(request);
    refuse_call(sat::SatErrorResp::INVALID_REQUEST, "the request is malformed", true);
    return Status();
  };
  const std::string& method = call.method();
  const bool of_shapes = method == "subscribe" || method == "unsubscribe";
  if (method == "authenticate") return with_request(&Session::authenticate);
  if (device_.empty()) {
    refuse_call(sat::SatErrorResp::AUTH_REQUIRED, "authenticate first", true);
  } else if (method == "startReplication") {
    if (!stream_) return with_request(&Session::start_replication);
    refuse_call(sat::SatErrorResp::REPLICATION_FAILED, "replication has started already", false);
  } else if (method == "stopReplication") {
    stop_replication();
  } else if (!of_shapes) {
    refuse_call(sat::SatErrorResp::INVALID_REQUEST, "there is no such method", false);
  } else if (!stream_) {
    refuse_call(sat::SatErrorResp::INVALID_REQUEST, "start replication first", false);
  } else if (stream_->owes_too_much()) {
    refuse_call(sat::SatErrorResp::INVALID_REQUEST, "too many calls await their rows", false);
  } else {
    return method == "subscribe" ? with_request(&Session::subscribe)
                                 : with_request(&Session::unsubscribe);
  }
  return {};
}

void Session::answer(const google::protobuf::MessageLite& response) {
  sat::SatRpcResponse out;
  out.set_method(calls_.front().request.method());
  out.set_request_id(calls_.front().request.request_id());
  out.set_message(response.SerializeAsString());
  socket_->send(frame_of(FrameType::kResponse, out));
}

void Session::refuse_call(sat::SatErrorResp::ErrorCode code, const std::string& message,
                          bool then_close) {
  sat::SatRpcResponse out;
  out.set_method(calls_.front().request.method());
  out.set_request_id(calls_.front().request.request_id());
  out.mutable_error()->set_error_type(code);
  out.mutable_error()->set_message(message);
  socket_->send(frame_of(FrameType::kResponse, out));
  if (then_close) return close(Farewell::kRefused, sat::SatErrorResp::ErrorCode_Name(code));
  end_call();
}

void Session::end_call() {
  calls_.pop_front();
  serving_ = false;
  relay(context_.loop, weak_from_this(), &Session::serve_calls)();
}

void Session::call_device(std::string_view method, const google::protobuf::MessageLite& request) {
  sat::SatRpcRequest call;
  call.set_method(std::string(method));
  call.set_request_id(++own_calls_);
  call.set_message(request.SerializeAsString());
  socket_->send(frame_of(FrameType::kRequest, call));
}

Status Session::authenticate(const sat::SatAuthReq& request) {
  const auto refuse = [&](sat::SatErrorResp::ErrorCode code, const std::string& message) {
    refuse_call(code, message, true);
    return Status();
  };
  if (request.id().empty() || request.id().size() > kMaxDeviceIdBytes || request.token().empty()) {
    return refuse(
        sat::SatErrorResp::INVALID_REQUEST,
        fmt::format("a device needs a token, and an id of 1 to {} bytes", kMaxDeviceIdBytes));
  }
  const auto identity = context_.key.verify(request.token(), context_.clock().now());
  if (!identity) return refuse(sat::SatErrorResp::AUTH_REQUIRED, identity.error().message());
  if (device_.empty()) {
    const Result<std::string> database =
        database_of_device(context_.engine, *identity, request.id());
    if (!database && database.error().code == Code::kInvalid) {
      return refuse(sat::SatErrorResp::INVALID_REQUEST, database.error().message());
    }
    if (!database && database.error().code == Code::kNotFound) {
      close(Farewell::kTryLater, "the database does not exist or has no synced table");
      return {};
    }
    VARVE_TRY(database);
    VARVE_ASSIGN(channel_, context_.channel_of(*database));
  } else if (request.id() != device_ || identity->user != user_ ||
             (!identity->database.empty() && identity->database != channel_->database())) {
    return refuse(sat::SatErrorResp::INVALID_REQUEST,
                  "a connection keeps its device, its user and its database");
  }

  // Even a greeting that changes nothing goes to the writer. Its outcome tells a server that is
  // behind how far it must get before it may judge the device's position.
  v1::SyncChange change;
  v1::DeviceGreeting& greeting = *change.mutable_greeting();
  greeting.set_device(request.id());
  greeting.set_user(identity->user);
  for (int i = 0; i < kSecretWords; ++i) {
    put_big_endian(*greeting.mutable_secret(), context_.engine.options().random->next());
  }
  greeting.mutable_claims()->insert(identity->claims.begin(), identity->claims.end());
  commit(std::move(change), call_overdue_,
         [this, device = request.id(), identity = *identity](const Status& status) {
           greeted(device, identity, status);
         });
  return {};
}

void Session::greeted(const std::string& device, const auth::Identity& identity,
                      const Status& status) {
  const Result<std::optional<Device>> known = find_device(channel_->stage().db, device);
  if (!known) return give_up(known.error());
  if (*known && (*known)->user != identity.user) {
    return refuse_call(sat::SatErrorResp::AUTH_FAILED, "the device is another user's", true);
  }
  if (*known && (*known)->revoked) {
    return refuse_call(sat::SatErrorResp::AUTH_FAILED, "the device is revoked", true);
  }
  if (!status && (status.error().code == Code::kInvalid || status.error().code == Code::kLimit)) {
    return refuse_call(sat::SatErrorResp::INVALID_REQUEST, status.error().message(), true);
  }
  if (!status) return give_up(status.error());

  if (device_.empty()) {
    device_ = device;
    user_ = identity.user;
    context_.roster.add(channel_->database(), device_);
    channel_->admit(device_, *this);
  }
  sat::SatAuthResp response;
  response.set_id(std::string(kServerOrigin));
  answer(response);
  end_call();
  expires_ = identity.expires;
  watch_expiry();
}

// It is answered without waiting for anything, because a client whose call to start gets no answer
// takes itself for connected, and never tries again.
Status Session::start_replication(const sat::SatInStartReplicationReq& request) {
  VARVE_ASSIGN(const Device device, own_device());
  VARVE_ASSIGN(auto verdict, judge_start(channel_->stage(), device, request));
  sat::SatInStartReplicationResp response;
  if (!verdict) {
    *response.mutable_err() = verdict.error();
    answer(response);
    close(Farewell::kRefused, StartRefusal::Code_Name(verdict.error().code()));
    return {};
  }
  response.set_unacked_window_size(context_.options.window);
  answer(response);

  has_started_ = true;
  uploads_ = std::make_unique<UploadReader>(device_, 4 * most_upload_bytes());
  sat::SatInStartReplicationReq upload_from;
  if (verdict->uploaded != 0) put_big_endian(*upload_from.mutable_lsn(), verdict->uploaded);
  call_device("startReplication", upload_from);

  if (verdict->change.add().empty() && verdict->change.remove().empty()) {
    open_stream(std::move(verdict->progress));
    return {};
  }
  v1::SyncChange change;
  *change.mutable_subscriptions() = std::move(verdict->change);
  commit(std::move(change), call_overdue_,
         [this, progress = std::move(verdict->progress)](const Status& status) {
           status ? open_stream(progress) : give_up(status.error());
         });
  return {};
}

void Session::open_stream(Progress progress) {
  stream_ = std::make_shared<Stream>(
      Stream::Line{context_, *this, *socket_, *channel_, device_, vintage_}, std::move(progress));
  end_call();
  stream_->change_shapes({.kind = ShapeChange::Kind::kResume, .t = channel_->stage().t});
  upload_next();
}

// Both directions stop. Uploads that were not echoed come again after the next start.
void Session::stop_replication() {
  if (stream_) {
    // The client could not recover from half a snapshot.
    stopping_ = stream_->transferring();
    if (stopping_) return;
    std::exchange(stream_, nullptr)->stop();
    uploads_ = nullptr;
    call_device("stopReplication", sat::SatInStopReplicationReq());
  }
  answer(sat::SatInStopReplicationResp());
  end_call();
}

// Too many rows are refused in the answer if they can be counted in time, since a later refusal
// makes the client empty its tables.
Status Session::subscribe(const sat::SatSubsReq& request) {
  const Stage& stage = channel_->stage();
  VARVE_ASSIGN(Device device, own_device());
  VARVE_ASSIGN(const auto verdict, judge_subscription(stage, device, request, context_.limits()));
  if (!verdict) {
    answer_subscription(request.subscription_id(), &verdict.error());
    return {};
  }
  ShapeChange change{.kind = ShapeChange::Kind::kSubscribe, .ids = {verdict->id()}};
  for (const sat::SatShapeReq& shape : request.shape_requests()) {
    change.requests.push_back(shape.request_id());
  }
  Selection selection{{verdict->shapes().begin(), verdict->shapes().end()},
                      std::move(device.claims)};

  const Millis waited = context_.clock().elapsed() - calls_.front().arrived;
  call_overdue_.set(kCountingTime - waited, [this, subscription = *verdict, change]() mutable {
    change.uncounted.emplace(subscription.shapes().begin(), subscription.shapes().end());
    counted(subscription, std::move(change), false);
  });
  auto report = relay(context_.loop, weak_from_this(),
                      [subscription = *verdict, change, ended = counts_ended_](
                          Session& self, Result<bool> too_large) {
                        if (self.closed_ || self.counts_ended_ != ended) return;
                        self.counted(subscription, change, std::move(too_large));
                      });
  count_.start([stage, selection = std::move(selection), most = context_.options.max_snapshot_rows,
                limits = context_.limits(), report = std::move(report)](const Cancellation& stop) {
    report(is_too_large(stage, selection, most, limits, stop));
  });
  return {};
}

void Session::counted(const v1::Subscription& subscription, ShapeChange change,
                      Result<bool> too_large) {
  call_overdue_.cancel();
  count_.cancel();
  ++counts_ended_;
  if (!too_large) return give_up(too_large.error());
  if (*too_large) {
    const auto refusal =
        subscription_refusal(too_large_message(context_.options.max_snapshot_rows));
    return answer_subscription(subscription.id(), &refusal);
  }
  v1::SyncChange addition;
  addition.mutable_subscriptions()->set_device(device_);
  *addition.mutable_subscriptions()->add_add() = subscription;
  commit(std::move(addition), call_overdue_,
         [this, change = std::move(change)](const Status& status) mutable {
           if (!status && status.error().code == Code::kLimit) {
             const auto refusal = subscription_refusal(status.error().message());
             return answer_subscription(change.ids.front(), &refusal);
           }
           if (!status) return give_up(status.error());
           // The client would throw at rows that it no longer expects. When it comes back, it does
           // not list the subscription, which ends that.
           if (context_.clock().elapsed() - calls_.front().arrived > kAnsweringTime) {
             return give_up({Code::kTimeout, "a subscription took too long to commit"});
           }
           answer_subscription(change.ids.front(), nullptr);
           change.t = channel_->stage().t;
           stream_->change_shapes(std::move(change));
         });
}

void Session::answer_subscription(const std::string& id, const SubscriptionRefusal* refusal) {
  sat::SatSubsResp response;
  response.set_subscription_id(id);
  if (refusal != nullptr) *response.mutable_err() = *refusal;
  answer(response);
  end_call();
}

Status Session::unsubscribe(const sat::SatUnsubsReq& request) {
  const std::set<std::string> ids(request.subscription_ids().begin(),
                                  request.subscription_ids().end());
  ShapeChange change{.kind = ShapeChange::Kind::kUnsubscribe};
  if (!is_stale_cancellation(request)) {
    change.ids.assign(request.subscription_ids().begin(), request.subscription_ids().end());
  }
  Committed finish = [this, change = std::move(change)](const Status& status) mutable {
    if (!status) return give_up(status.error());
    answer(sat::SatUnsubsResp());
    end_call();
    change.t = channel_->stage().t;
    stream_->change_shapes(std::move(change));
  };

  v1::SyncChange removal;
  removal.mutable_subscriptions()->set_device(device_);
  VARVE_ASSIGN(const Device device, own_device());
  VARVE_ASSIGN(const auto present, subscriptions_of(channel_->stage().db, device));
  for (const v1::Subscription& subscription : present) {
    if (ids.contains(subscription.id()))
      removal.mutable_subscriptions()->add_remove(subscription.id());
  }
  if (removal.subscriptions().remove().empty()) {
    finish(Status());
  } else {
    commit(std::move(removal), call_overdue_, std::move(finish));
  }
  return {};
}

}  // namespace varve::sync::session
