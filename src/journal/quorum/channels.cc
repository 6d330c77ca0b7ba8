#include "journal/quorum/channels.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace varve::journal {
namespace {

constexpr std::size_t kMostQuotedBytes = 200;

}  // namespace

Channels::Channels(Quorum quorum)
    : quorum_(std::move(quorum)),
      links_(quorum_.network->connect(quorum_.uri.nodes)),
      channels_(quorum_.uri.nodes.size(), Channel(quorum_)),
      flying_(channels_.size()),
      stamp_{.journal = quorum_.uri.name} {}

void Channels::set_epoch(std::uint64_t epoch) {
  stamp_.epoch = epoch;
  stamp_.committed.reset();
}

void Channels::abandon() {
  for (Channel& channel : channels_) channel.abandon({.message = "the writer began anew"});
}

void Channels::post(std::size_t node, Call call) {
  channels_[node].post(std::move(call));
  dispatch();
}

Result<std::vector<Channels::Vote>> Channels::ask(Call call, const Objection& objection) {
  // The calls to slow nodes outlive this function, and their answers go nowhere.
  using Answers = std::vector<std::optional<Answer>>;
  const auto answers = std::make_shared<Answers>(size());
  const Millis patience = patience_for(quorum_, call.bytes);
  for (std::size_t node = 0; node < size(); ++node) {
    call.done = [weak = std::weak_ptr(answers), node](const Answer& answer) {
      if (const auto wanted = weak.lock()) (*wanted)[node] = answer;
    };
    channels_[node].post(call);
  }

  const std::size_t majority = quorum_.uri.majority();
  std::vector<Vote> votes;
  std::vector<bool> counted(size());
  std::size_t refusals = 0;
  const auto decided = [&] {
    for (std::size_t node = 0; node < size(); ++node) {
      std::optional<Answer>& answer = (*answers)[node];
      if (!answer || counted[node]) continue;
      counted[node] = true;
      if (*answer && objection) {
        if (auto refusal = objection(node, **answer)) answer = std::unexpected(*std::move(refusal));
      }
      if (*answer) {
        votes.push_back({node, std::move(**answer)});
      } else {
        ++refusals;
      }
    }
    return votes.size() >= majority || refusals > size() - majority;
  };
  run_until(decided, patience);
  fenced_ = false;
  if (votes.size() >= majority) return votes;
  return std::unexpected(explain(*answers));
}

Answer Channels::ask_one(std::size_t node, Call call) {
  const auto reply = std::make_shared<std::optional<Answer>>();
  const Millis patience = patience_for(quorum_, call.bytes);
  call.done = [reply](const Answer& answer) { *reply = answer; };
  post(node, std::move(call));
  run_until([&] { return reply->has_value(); }, patience);
  return reply->value_or(std::unexpected(Refusal{.message = "no answer"}));
}

Error Channels::explain(const std::vector<std::optional<Answer>>& answers) {
  const auto too_many = [&](bool (*is_so)(const Refusal&)) {
    const std::size_t count = std::ranges::count_if(
        answers, [&](const auto& answer) { return answer && !*answer && is_so(answer->error()); });
    return count > size() - quorum_.uri.majority();
  };
  const bool decided = too_many([](const Refusal& /*any*/) { return true; });
  std::vector<std::string> troubles;
  for (std::size_t node = 0; node < size(); ++node) {
    const std::optional<Answer>& answer = answers[node];
    // Once too many have refused, the others are not waited for.
    if (answer ? answer->has_value() : decided) continue;
    const std::string why = answer ? first_line(answer->error()) : "no answer";
    troubles.push_back(quorum_.uri.nodes[node] + ": " + why.substr(0, kMostQuotedBytes));
  }
  const std::string listed = fmt::format("({})", fmt::join(troubles, "; "));
  if (too_many(is_foreign)) {
    return {Code::kConflict,
            "the journal belongs to another cluster than the store " + listed,
            {},
            "give the journal and the store that were initialized together"};
  }
  if (too_many(is_unformatted)) {
    return {Code::kNotFound,
            "most of the journal's nodes are not formatted " + listed,
            {},
            "check the journal's name and the nodes' folders"};
  }
  fenced_ = too_many(journal::is_fenced);
  if (fenced_) return {Code::kNoLeader, "another server has taken the journal over"};
  return {Code::kNoLeader, "the journal has no majority " + listed};
}

bool Channels::run_until(const std::function<bool()>& done, Millis wait) {
  const Millis end = now() + wait;
  dispatch();
  while (!done()) {
    const Millis time = now();
    Millis until = end;
    for (const Channel& channel : channels_)
      until = std::min(until, channel.deadline().value_or(end));
    // What has arrived is taken first, so that a pause of our own is not blamed on the nodes.
    if (receive(std::max<Millis>(until - time, 0)) || time < until) continue;
    expire();
    if (time >= end) return done();
  }
  return true;
}

void Channels::rest(Millis wait) {
  run_until([this] { return woken_.exchange(false); }, wait);
}

void Channels::wake() {
  woken_ = true;
  links_->wake();
}

Refusal Channels::malformed() { return {"malformed", "its response is malformed"}; }

void Channels::dispatch() {
  const Millis time = now();
  for (std::size_t node = 0; node < size(); ++node) {
    std::optional<Channel::Request> request = channels_[node].next(stamp_, time);
    if (!request) continue;
    flying_[node] = CallId{++calls_};
    links_->send(node, *flying_[node], request->method, std::move(request->bytes));
  }
}

bool Channels::receive(Millis wait) {
  const std::optional<Links::Reply> reply = links_->receive(wait);
  if (reply && flying_[reply->node] == reply->call) {
    flying_[reply->node].reset();
    channels_[reply->node].answer(reply->answer);
    dispatch();
  }
  return reply.has_value();
}

void Channels::expire() {
  for (std::size_t node = 0; node < size(); ++node) {
    const std::optional<Millis> deadline = channels_[node].deadline();
    if (!deadline || now() < *deadline) continue;
    links_->reset(node);
    flying_[node].reset();
    channels_[node].answer(std::unexpected(Refusal{.message = "no answer"}));
  }
}

}  // namespace varve::journal
