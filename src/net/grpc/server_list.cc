#include "net/grpc/server_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <thread>

#include "net/grpc/asking.h"
#include "net/grpc/traffic.h"
#include "net/grpc/varve_codec.h"
#include "service/delivery.h"
#include "service/follow.h"

namespace varve::net {
namespace {

// With a single server there is nowhere else to go, and Vigil's longer default holds.
constexpr Millis kPatienceAmongSeveral = 3000;
constexpr std::chrono::milliseconds kRetryPause{25};
// A search asks the next server after this long without an answer,
constexpr Millis kHeadStart = 250;
// and waits this long for the leader once another server has answered.
constexpr Millis kWaitForLeader = 1000;

enum class Fitness : std::uint8_t { kUnknown, kNoAnswer, kDenies, kAnswers, kKnowsLeader, kLeads };

struct Assessment {
  Fitness fitness = Fitness::kUnknown;
  std::uint64_t epoch = 0;
  std::optional<Error> tls_mismatch;
};

bool is_denial(Code code) { return code == Code::kUnauthenticated || code == Code::kForbidden; }

// A server that denies the client ranks last of those that answer: one that lags may not know a new
// token yet. If there is no better, the call itself meets the denial.
Assessment assess(const ServerList::Attempt& attempt) {
  if (const Status line = attempt.channel.connect(attempt.stop, attempt.vigil); !line) {
    if (!is_tls_mismatch(line.error())) return {Fitness::kNoAnswer};
    return {Fitness::kNoAnswer, 0, line.error()};
  }
  const auto status =
      ask<v1::StatusResponse>(attempt, kVarveService, "Status", v1::StatusRequest());
  if (!status) {
    const Code code = status.error().code;
    if (is_denial(code)) return {Fitness::kDenies};
    return {code == Code::kBusy || code == Code::kInvalid ? Fitness::kAnswers : Fitness::kNoAnswer};
  }
  if (status->leaving()) return {Fitness::kNoAnswer};
  if (status->role() == "leader") return {Fitness::kLeads, status->epoch()};
  return {status->leader().empty() ? Fitness::kAnswers : Fitness::kKnowsLeader, status->epoch()};
}

}  // namespace

Result<std::unique_ptr<ClientCall>> ServerList::Attempt::call(const std::string& path) const {
  auto begun = channel.call(path, stop, vigil);
  if (!begun && begun.error().code == Code::kUnavailable) begun.error().code = Code::kNoLeader;
  return begun;
}

Status ServerList::Attempt::sync() const {
  VARVE_TRY(ask<v1::SyncResponse>(*this, kVarveService, "Sync", v1::SyncRequest()));
  return {};
}

ServerList::ServerList(RemoteOptions options) : options_(std::move(options)) {
  for (const std::string& address : options_.addresses) {
    channels_.push_back(open_channel(address, options_.credentials));
  }
  if (channels_.size() > 1) vigil_.patience = kPatienceAmongSeveral;
}

ServerList::~ServerList() { closing_.cancel(); }

Status ServerList::persist(Effect effect, const Cancellation& stop,
                           const std::function<Status(Attempt&)>& attempt) {
  std::optional<Error> failure;
  Millis deadline = system_clock().elapsed() + options_.retry_for;
  while (true) {
    const Result<Choice> choice = choose(stop);
    if (!choice) return std::unexpected(failure.value_or(choice.error()));
    Vigil vigil = vigil_;
    if (channels_.size() > 1)
      vigil.suspect = [this, quiet = *choice] { return is_replaced(quiet); };
    Attempt next{*choice->channel, vigil, stop};
    const Status status = attempt(next);
    if (status) return {};

    Error error = status.error();
    const bool doubt = error.code == Code::kInDoubt;
    const bool passing = doubt || error.code == Code::kNoLeader || is_shutting_down(error);
    if (passing || error.code == Code::kUnauthenticated) {
      const std::scoped_lock lock(mutex_);
      chosen_ = {};
    }
    if (!passing) return status;
    if (doubt && effect == Effect::kRead) error.code = Code::kUnavailable;
    if (error.code == Code::kInDoubt) error = service::in_doubt(error.cause, error.place);
    const Millis now = system_clock().elapsed();
    if (next.progressed) deadline = now + options_.retry_for;
    // However long the first try took, there is a second.
    const bool out_of_time = now >= deadline && (failure || options_.retry_for == 0);
    if (!failure || failure->code != Code::kInDoubt) failure = std::move(error);
    if (next.last || (doubt && effect == Effect::kChange) || out_of_time) {
      return std::unexpected(*std::move(failure));
    }
    std::this_thread::sleep_for(kRetryPause);
  }
}

Status ServerList::read(const Cancellation& stop, const std::function<Status(Attempt&)>& attempt) {
  return persist(Effect::kRead, stop, [&](Attempt& next) -> Status {
    if (options_.sync) VARVE_TRY(next.sync());
    return attempt(next);
  });
}

Result<ServerList::Choice> ServerList::choose(const Cancellation& stop) {
  const std::scoped_lock lock(mutex_);
  if (channels_.size() == 1) {
    VARVE_TRY(channels_.front()->connect(stop, vigil_));
    return Choice{channels_.front().get()};
  }
  {
    const std::scoped_lock looking(lookout_mutex_);
    if (successor_.channel != nullptr)
      chosen_ = {std::exchange(successor_.channel, nullptr), successor_.epoch};
  }
  if (chosen_.channel == nullptr || !chosen_.channel->connect(stop, vigil_)) {
    chosen_ = {};
    VARVE_ASSIGN(chosen_, search(stop));
  }
  return chosen_;
}

// The first that leads, or else the fittest. They are asked in order, but a slow one is not
// awaited.
Result<ServerList::Choice> ServerList::search(const Cancellation& stop) {
  std::vector<Assessment> found(channels_.size());
  std::mutex mutex;
  std::condition_variable answered;
  Cancellation over;
  std::vector<std::jthread> askers;
  Millis last_asked = 0;
  std::optional<Millis> first_answer;

  std::unique_lock lock(mutex);
  while (!stop.cancelled()) {
    const Millis now = system_clock().elapsed();
    const Fitness best = std::ranges::max(found, {}, &Assessment::fitness).fitness;
    if (best >= Fitness::kDenies && !first_answer) first_answer = now;
    const std::size_t asked = askers.size();
    const bool awaiting = std::ranges::count(std::span(found).first(asked), Fitness::kUnknown,
                                             &Assessment::fitness) > 0;
    if (best == Fitness::kLeads) break;
    if (asked == found.size()) {
      if (!awaiting || (first_answer && now - *first_answer >= kWaitForLeader)) break;
    } else if (!awaiting || now - last_asked >= kHeadStart) {
      last_asked = now;
      askers.emplace_back([&, asked] {
        const Assessment assessment = assess({*channels_[asked], vigil_, over});
        const std::scoped_lock reporting(mutex);
        found[asked] = assessment;
        answered.notify_one();
      });
    }
    answered.wait_for(lock, kRetryPause);
  }
  over.cancel();
  const auto best = std::ranges::max_element(found, {}, &Assessment::fitness);
  if (best->fitness >= Fitness::kDenies) {
    return Choice{channels_[best - found.begin()].get(), best->epoch};
  }
  VARVE_TRY(service::check_cancellation(stop));
  for (const Assessment& each : found) {
    if (each.tls_mismatch) return std::unexpected(*each.tls_mismatch);
  }
  return no_server_at(fmt::format("{}", fmt::join(options_.addresses, ", ")));
}

// Whether another server is known to have taken the lead. It asks them without waiting.
bool ServerList::is_replaced(Choice quiet) {
  const std::scoped_lock lock(lookout_mutex_);
  if (successor_.epoch > quiet.epoch) return true;
  if (!std::exchange(looking_, true))
    lookout_ = std::jthread([this, quiet] { look_for_successor(quiet); });
  return false;
}

void ServerList::look_for_successor(Choice quiet) {
  const Vigil brief{kHeadStart};
  Choice newest = quiet;
  for (const auto& channel : channels_) {
    if (channel.get() == quiet.channel) continue;
    const Assessment found = assess({*channel, brief, closing_});
    if (found.fitness == Fitness::kLeads && found.epoch > newest.epoch)
      newest = {channel.get(), found.epoch};
  }
  const std::scoped_lock lock(lookout_mutex_);
  if (newest.epoch > std::max(quiet.epoch, successor_.epoch)) successor_ = newest;
  looking_ = false;
}

}  // namespace varve::net
