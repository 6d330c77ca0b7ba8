#include <condition_variable>
#include <mutex>
#include <utility>

#include "net/grpc/asking.h"
#include "net/grpc/forwarder.h"
#include "net/grpc/sync_calls.h"
#include "net/grpc/traffic.h"
#include "net/grpc/workers.h"
#include "service/router.h"
#include "sync/changes.h"

namespace varve::net {
namespace {

constexpr std::size_t kCourierThreads = 64;
// A device has only a change or two under way, so this is room for all to reconnect at once.
constexpr std::size_t kCourierWaiting = 65'536;

// Repeating a change is harmless, so one that is in doubt is made again too.
bool needs_another_leader(const Error& error) {
  return error.code == Code::kNoLeader || error.code == Code::kInDoubt;
}

class HostCourier final : public SyncCourier {
 public:
  HostCourier(const service::Host& host, Credentials credentials)
      : host_(host), forwarder_(std::move(credentials)) {}
  ~HostCourier() override { HostCourier::stop(); }

  void commit(v1::SyncChange change, Done done) override {
    if (!enter()) return done(shutting_down());
    // The caller's function is gone, with all that it holds, before the change counts as over.
    Done counted = [this, held = std::make_shared<Done>(std::move(done))](auto outcome) {
      std::exchange(*held, nullptr)(std::move(outcome));
      leave();
    };
    if (host_.router == nullptr) {
      return sync::submit_change(host_.engine, std::move(change), std::move(counted));
    }
    const auto kept = std::make_shared<const v1::SyncChange>(std::move(change));
    if (!host_.router->leads()) return route_later(kept, counted);
    sync::submit_change(host_.engine, *kept, [this, kept, counted](Result<v1::SyncOutcome> made) {
      if (!made && needs_another_leader(made.error())) return route_later(kept, counted);
      counted(std::move(made));
    });
  }

  void stop() override {
    std::unique_lock lock(mutex_);
    stopping_.cancel();
    settled_.wait(lock, [this] { return under_way_ == 0; });
  }

 private:
  bool enter() {
    const std::scoped_lock lock(mutex_);
    if (stopping_.cancelled()) return false;
    ++under_way_;
    return true;
  }

  void leave() {
    const std::scoped_lock lock(mutex_);
    if (--under_way_ == 0) settled_.notify_all();
  }

  void route_later(const std::shared_ptr<const v1::SyncChange>& change, const Done& done) {
    // The task may end the change while the pool is still being called, which must hold up stop().
    if (!enter()) return done(shutting_down());
    const Millis queued_at = system_clock().elapsed();
    const Status taken =
        workers_.run([this, change, done, queued_at] { done(route(*change, queued_at)); });
    if (!taken) done(std::unexpected(taken.error()));
    leave();
  }

  Result<v1::SyncOutcome> route(const v1::SyncChange& change, Millis queued_at) {
    service::Router& router = *host_.router;
    if (stopping_.cancelled()) return shutting_down();
    // Its device has given up by now, and the queue must not outlast an outage for long.
    if (system_clock().elapsed() - queued_at > 2 * router.member().timeout()) {
      return fail(Code::kBusy, "too many changes are waiting for the leader");
    }
    v1::SyncOutcome outcome;
    const auto here = [&]() -> Status {
      VARVE_ASSIGN(outcome, sync::make_change(host_.engine, change));
      return {};
    };
    const auto there = [&](const service::Leader& leader) -> service::Relayed<void> {
      const auto [bytes, mark] =
          forwarder_.relay(leader, method_path(kDeviceSyncService, "ChangeSync"),
                           change.SerializeAsString(), stopping_);
      if (!bytes) return {std::unexpected(bytes.error()), mark};
      return {outcome.ParseFromString(*bytes) ? Status() : unexpected_answer(), mark};
    };
    VARVE_TRY(router.run({here, there, needs_another_leader}, stopping_));
    return outcome;
  }

  const service::Host& host_;
  Forwarder forwarder_;
  Cancellation stopping_;
  std::mutex mutex_;
  std::condition_variable settled_;
  std::size_t under_way_ = 0;
  Workers workers_{"devices' changes waiting for the leader", kCourierThreads, kCourierWaiting};
};

}  // namespace

std::unique_ptr<SyncCourier> SyncCourier::of(const service::Host& host, Credentials credentials) {
  return std::make_unique<HostCourier>(host, std::move(credentials));
}

}  // namespace varve::net
