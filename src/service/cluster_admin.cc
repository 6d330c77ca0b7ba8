#include "service/cluster_admin.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "base/logging.h"
#include "service/follow.h"

namespace varve::service {
namespace {

using cluster::Role;

constexpr Millis kAnnounceInterval = 1000;
constexpr Millis kSilentAfter = 3 * kAnnounceInterval;
constexpr Millis kForgottenAfter = Millis{600} * 1000;
// Fewer may be lost to a leader that is being replaced.
constexpr int kTellingFailures = 3;
constexpr std::size_t kMaxServers = 1024;
constexpr std::chrono::milliseconds kGlance{50};

std::unexpected<Error> not_the_leader() {
  return fail(Code::kNoLeader, "this server does not lead");
}

}  // namespace

std::string role_name(Role role) {
  if (role == Role::kLeader) return "leader";
  return role == Role::kPeer ? "peer" : "standby";
}

ClusterAdmin::ClusterAdmin(Router& router)
    : router_(router), announcer_([this] { keep_announcing(); }) {}

ClusterAdmin::~ClusterAdmin() {
  closing_.cancel();
  changed_.notify_all();
}

Result<ClusterStatus> ClusterAdmin::status() {
  const cluster::Member& member = router_.member();
  ClusterStatus status{.journal = member.journal().text(), .nodes = member.inspect_nodes()};
  status.servers = {own_report()};
  if (status.servers.front().role == Role::kLeader) {
    status.leader = router_.endpoint();
    status.servers = roster();
  } else if (const std::optional<Leader> leader = router_.other_leader()) {
    status.leader = leader->endpoint;
    auto all = router_.calls().announce(*leader, status.servers.front(), closing_);
    if (all) {
      status.servers = *std::move(all);
    } else {
      status.servers.push_back({.address = leader->endpoint,
                                .role = Role::kLeader,
                                .trouble = all.error().cause,
                                .silent = true});
    }
  }
  status.epoch = member.standing().epoch;
  return status;
}

Result<NewLeader> ClusterAdmin::failover(const std::string& to, const Cancellation& stop) {
  cluster::Member& member = router_.member();
  const std::string self = router_.endpoint();
  VARVE_TRY(member.confirm());
  if (to == self) return NewLeader{self, member.standing().epoch};
  VARVE_ASSIGN(const std::string successor, choose_successor(to, stop));
  std::ignore = member.resign(successor);  // what counts is who leads afterwards

  // From here no error may say that nothing was done, or the failover would be repeated.
  const Status confirmed = router_.sync(router_.leaving());
  const cluster::Standing standing = member.standing();
  if (confirmed && standing.lease && standing.lease->endpoint != self &&
      (to.empty() || standing.lease->endpoint == to)) {
    return NewLeader{standing.lease->endpoint, standing.epoch};
  }
  return fail(Code::kTimeout,
              fmt::format("{} stepped down, but {} has not taken over", self, successor), {},
              "see `varve cluster status` for who leads now");
}

Status ClusterAdmin::rebuild_node(const std::string& address, const Cancellation& stop) {
  return router_.member().rebuild_node(address, stop);
}

void ClusterAdmin::await_others(const Cancellation& stop) {
  const Result<journal::Mark> mark = router_.member().confirm();
  if (!mark) return;
  const Millis began = now();
  const auto lags = [&](const auto& other) {
    return now() - other.second.heard <= kSilentAfter && other.second.report.applied < mark->index;
  };
  std::unique_lock lock(mutex_);
  while (std::ranges::any_of(others_, lags) && now() - began <= kSilentAfter && !stop.cancelled()) {
    changed_.wait_for(lock, kGlance);
  }
}

Result<std::vector<ServerReport>> ClusterAdmin::note(ServerReport report) {
  const ServerReport own = own_report();
  if (own.role != Role::kLeader) return not_the_leader();
  report.lag = raw(own.applied) - std::min(raw(own.applied), raw(report.applied));
  report.silent = false;
  {
    const std::scoped_lock lock(mutex_);
    if (others_.size() == kMaxServers && !others_.contains(report.address)) {
      return fail(Code::kLimit, fmt::format("the leader lists at most {} servers", kMaxServers));
    }
    Entry& entry = others_[report.address];
    entry = {std::move(report), now()};
  }
  changed_.notify_all();
  return roster();
}

Millis ClusterAdmin::now() const { return router_.member().engine().options().clock->elapsed(); }

ServerReport ClusterAdmin::own_report() const {
  cluster::Standing standing = router_.member().standing();
  if (standing.trouble.empty()) standing.trouble = router_.member().engine().statistics().trouble;
  return {router_.endpoint(), standing.role, standing.applied, std::move(standing.trouble)};
}

std::vector<ServerReport> ClusterAdmin::roster() {
  std::vector<ServerReport> all{own_report()};
  const std::scoped_lock lock(mutex_);
  const Millis time = now();
  std::erase_if(others_,
                [&](const auto& other) { return time - other.second.heard > kForgottenAfter; });
  for (const auto& [address, entry] : others_) {
    all.push_back(entry.report);
    all.back().silent = time - entry.heard > kSilentAfter;
  }
  return all;
}

// Only a report that arrives from now on shows that its server is still there.
Result<std::string> ClusterAdmin::choose_successor(const std::string& to,
                                                   const Cancellation& stop) {
  const Millis began = now();
  const Millis patience = std::max(kSilentAfter, router_.member().timeout());
  std::unique_lock lock(mutex_);
  while (true) {
    VARVE_TRY(check_cancellation(stop));
    const ServerReport* best = nullptr;
    for (const auto& [address, entry] : others_) {
      const ServerReport& report = entry.report;
      if (entry.heard < began || (!to.empty() && address != to)) continue;
      if (report.role == Role::kPeer && !to.empty()) {
        return fail(Code::kInvalid, "this server is a peer, and never leads", to, "name a standby");
      }
      if (report.role == Role::kStandby && report.trouble.empty() &&
          (best == nullptr || report.lag < best->lag)) {
        best = &report;
      }
    }
    if (best != nullptr) return best->address;
    if (now() - began > patience) break;
    changed_.wait_for(lock, kGlance);
  }
  if (to.empty()) {
    return fail(Code::kConflict, "there is no standby that could take over", {},
                "start another `varve serve` without --peer, or see `varve cluster status`");
  }
  return fail(Code::kNotFound, "there is no standby here that could take over", to,
              "give an address as `varve cluster status` shows it");
}

void ClusterAdmin::keep_announcing() {
  std::uint64_t epoch = 0;
  Millis last = 0;
  while (!closing_.cancelled() && !router_.leaving().cancelled()) {
    const std::optional<Leader> leader = router_.other_leader();
    const ServerReport own = own_report();
    if (!leader || leader->epoch != epoch) forget_failures();
    if (leader && !own.address.empty() &&
        (leader->epoch != epoch || now() - last >= kAnnounceInterval)) {
      epoch = leader->epoch;
      last = now();
      announce_to(*leader, own);
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kGlance);
  }
}

void ClusterAdmin::announce_to(const Leader& leader, const ServerReport& own) {
  auto all = router_.calls().announce(leader, own, closing_);
  if (all) {
    if (failures_ == kTellingFailures) report(Severity::kInfo, "in touch with the leader again");
    forget_failures();
    inherit(*std::move(all));
    return;
  }
  // Any other error says that the leader is busy, or this server is closing.
  if (all.error().code != Code::kNoLeader) return;
  if (failures_ + 1 == kTellingFailures) {
    report(Severity::kWarning, "writes cannot be passed on: " + all.error().cause);
  }
  failures_ = std::min(failures_ + 1, kTellingFailures);
  const std::scoped_lock lock(mutex_);
  if (failures_ == kTellingFailures) contact_trouble_ = std::move(all.error().cause);
}

void ClusterAdmin::forget_failures() {
  failures_ = 0;
  const std::scoped_lock lock(mutex_);
  contact_trouble_.clear();
}

std::string ClusterAdmin::contact_trouble() const {
  const std::scoped_lock lock(mutex_);
  return contact_trouble_;
}

// So that if this server takes over, it can tell which servers are missing.
void ClusterAdmin::inherit(std::vector<ServerReport> all) {
  const std::string self = router_.endpoint();
  const std::scoped_lock lock(mutex_);
  others_.clear();
  for (ServerReport& report : all) {
    if (report.address == self || others_.size() == kMaxServers) continue;
    if (report.role == Role::kLeader) report.role = Role::kStandby;
    Entry& entry = others_[report.address];
    entry.heard = report.silent ? now() - kSilentAfter - 1 : now();
    entry.report = std::move(report);
  }
}

}  // namespace varve::service
