#include "duplication/runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "base/logging.h"
#include "duplication/messages.h"
#include "engine/mirror.h"
#include "engine/pipeline.h"

namespace varve::duplication {
namespace {

constexpr Millis kFirstRedial = 25;
constexpr Millis kLongestRedial = 1000;
constexpr Millis kHelloPatience = 10'000;
constexpr Millis kIdleRound = 250;
// Under load, commits gather for this long, which saves both sides most of their messages.
constexpr std::chrono::milliseconds kGathering{2};

// Whether another of the remote's servers may do better.
bool is_wrong_server(const Error& error) {
  return error.code == Code::kNoLeader || error.code == Code::kUnavailable ||
         error.code == Code::kInDoubt || error.code == Code::kUnsupported;
}

// A leader that has been replaced, and does not know it yet, finds the follower ahead of it and is
// told that the two have diverged. So a refusal counts only if this server still leads after it.
Error unless_deposed(engine::Engine& engine, const Error& error) {
  if (error.code != Code::kConflict) return error;
  const Status leads = engine.confirm();
  if (leads || !engine::is_deposed(leads.error())) return error;
  return fail(Code::kNoLeader, "this server no longer leads").error();
}

}  // namespace

Runner::Runner(const Site& site, Remotes& remotes, Duplication duplication)
    : site_(site),
      remotes_(remotes),
      duplication_(std::move(duplication)),
      shipper_(site, duplication_, stop_),
      title_(fmt::format("duplication of {} to {}", duplication_.key.database,
                         duplication_.key.remote)),
      thread_([this] { run(); }) {}

void Runner::stop() {
  stop_.cancel();
  wake();
  if (thread_.joinable()) thread_.join();
}

Report Runner::report() const {
  const std::lock_guard lock(mutex_);
  return report_;
}

std::uint64_t Runner::probe() {
  const std::uint64_t number = ++probes_;
  wake();
  return number;
}

void Runner::run() {
  const Key& key = duplication_.key;
  Millis delay = kFirstRedial;
  std::set<Code> logged;  // since it last got somewhere
  for (std::size_t turn = 0; !stop_.cancelled() && !shipper_.is_over();) {
    shipper_.probe(probes_);
    const Status ended =
        site_.remotes.contains(key.remote)
            ? converse(*remotes_.dial(key.remote, turn, [this] { wake(); }))
            : fail(Code::kConflict, "no remote cluster of this name is configured", key.remote,
                   "start the server with a --remote for it, or remove the duplication");
    if (ended || stop_.cancelled()) break;
    const Error error = unless_deposed(site_.engine, ended.error());
    if (!shipper_.report().error) {
      delay = kFirstRedial;
      logged.clear();
    }
    shipper_.disconnect(error);
    publish();
    // Commits go on here, perhaps beside those of a follower that was promoted by force.
    const auto listing = engine::Mirror(site_.engine).find(key.database);
    const bool refused =
        error.code == Code::kConflict && listing && listing->standing.is_writable();
    show_trouble(refused ? wire_text(error.message()) : "");
    if (is_wrong_server(error)) ++turn;
    if (error.code != Code::kNoLeader && logged.insert(error.code).second) {
      varve::report(Severity::kWarning, title_ + ": " + error.message());
    }
    has_news_ = false;  // of the link that is gone
    if (!stop_.cancelled()) sleep(delay);
    delay = std::min(2 * delay, kLongestRedial);
  }
  std::ignore = shipper_.save();  // it is only a report
  show_trouble({});
  ended_ = true;
}

// Succeeds only when it is stopped.
Status Runner::converse(Link& link) {
  const Clock& clock = system_clock();
  const Millis dialled = clock.elapsed();
  // Commits pay for a watch, so there is none until the follower has answered.
  std::unique_ptr<engine::Watch> watch;
  bool answered = false;
  while (!stop_.cancelled()) {
    VARVE_TRY(take_receipts(link, answered));
    if (answered && !watch) {
      VARVE_ASSIGN(watch, site_.engine.watch(duplication_.key.database, [this] { wake(); }));
    }
    if (!answered && clock.elapsed() - dialled > kHelloPatience) {
      return fail(Code::kUnavailable, "the server does not answer", duplication_.key.remote);
    }
    shipper_.probe(probes_);
    VARVE_ASSIGN(const std::optional<v1::Shipment> shipment, shipper_.next());
    if (!shipment) {
      sleep(kIdleRound);
      continue;
    }
    std::size_t bytes = 0;
    for (std::string& frame : to_frames(*shipment)) {
      bytes += frame.size();
      link.send(std::move(frame));
    }
    if (shipment->has_batch() && bytes < kBatchBytes) std::this_thread::sleep_for(kGathering);
  }
  return {};
}

Status Runner::take_receipts(Link& link, bool& answered) {
  while (true) {
    VARVE_ASSIGN(const std::optional<std::string> bytes, link.receive());
    if (!bytes) return {};
    v1::ShipReceipt receipt;
    if (!receipt.ParseFromString(*bytes)) return fail(Code::kInvalid, "a receipt is malformed");
    VARVE_TRY(shipper_.take(receipt));
    answered = true;
    show_trouble({});
    publish();
  }
}

void Runner::publish() {
  const std::lock_guard lock(mutex_);
  report_ = shipper_.report();
}

void Runner::show_trouble(const std::string& trouble) {
  if (!std::exchange(troubled_, !trouble.empty()) && !troubled_) return;
  engine::Mirror(site_.engine).set_trouble(title_, trouble);
}

void Runner::wake() {
  if (has_news_.exchange(true)) return;
  const std::lock_guard lock(mutex_);
  woken_.notify_one();
}

void Runner::sleep(Millis most) {
  std::unique_lock lock(mutex_);
  woken_.wait_for(lock, std::chrono::milliseconds(most),
                  [this] { return has_news_.exchange(false); });
}

}  // namespace varve::duplication
