#include "journal/quorum/recovery.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "journal/quorum/channels.h"
#include "journal/record.h"

namespace varve::journal {
namespace {

// What a node may have to download before it can accept a recovery.
constexpr std::uint64_t kRecoveredBytes = 64 * kMiB;

// Asks a majority, and gives `take` each node's response as `read` reads it.
template <typename Read, typename Take>
Status gather(Channels& channels, Call call, const Read& read, const Take& take) {
  VARVE_TRY(
      channels.ask(std::move(call),
                   [&](std::size_t node, const std::string& response) -> std::optional<Refusal> {
                     auto content = read(response);
                     if (!content) return Channels::malformed();
                     return take(node, *std::move(content));
                   }));
  return {};
}

Result<LogIndex> claim_epoch(Channels& channels, std::uint64_t epoch) {
  LogIndex newest{};
  const auto encode = [identity = channels.quorum().identity, epoch](const Stamp& stamp) {
    return new_epoch_request(stamp.journal, identity, epoch);
  };
  VARVE_TRY(gather(channels, {Method::kNewEpoch, encode}, read_newest_segment,
                   [&](std::size_t /*node*/, LogIndex segment) {
                     newest = std::max(newest, segment);
                     return std::nullopt;
                   }));
  channels.set_epoch(epoch);
  return newest;
}

struct Choice {
  std::optional<Copy> copy;
  std::size_t node = 0;
};

Result<Choice> choose_copy(Channels& channels, LogIndex segment, CopyRule rule) {
  Choice best;
  LogIndex committed{};
  bool contradictory = false;
  const auto encode = [segment](const Stamp& stamp) { return prepare_request(stamp, segment); };
  VARVE_TRY(gather(channels, {Method::kPrepareRecovery, encode}, read_prepared,
                   [&](std::size_t node, const Prepared& prepared) {
                     const std::optional<Copy>& copy = prepared.copy;
                     committed = std::max(committed, prepared.committed);
                     contradictory |= copy && best.copy && copy->finalized &&
                                      best.copy->finalized && copy->last != best.copy->last;
                     if (copy && (!best.copy || rule(*copy, *best.copy))) best = {copy, node};
                     return std::nullopt;
                   }));
  const LogIndex last = best.copy ? best.copy->last : segment - 1;
  if (!contradictory && committed <= last) return best;
  return fail(
      Code::kDamaged,
      contradictory
          ? fmt::format("nodes disagree on where segment {} ends", std::to_underlying(segment))
          : fmt::format("record {} was committed, but the nodes that answer end at {}",
                        std::to_underlying(committed), std::to_underlying(last)),
      channels.quorum().uri.text(), "start every node, each on its own folder");
}

Result<std::string> url_of_copy(Channels& channels, const Choice& choice, LogIndex segment) {
  const std::size_t node = choice.node;
  const Quorum& quorum = channels.quorum();
  const Answer answer = channels.ask_one(node, state_call());
  const std::optional<NodeState> state = answer ? read_node_state(*answer) : std::nullopt;
  if (!state) {
    return fail(Code::kNoLeader, quorum.uri.nodes[node] + " stopped answering during a recovery");
  }
  return segment_url(quorum.uri.nodes[node], state->http.from_url, state->http.port,
                     quorum.uri.name, quorum.identity, segment, choice.copy->finalized);
}

}  // namespace

bool is_better_copy(const Copy& a, const Copy& b) {
  const auto rank = [](const Copy& copy) {
    return std::tuple(copy.finalized, std::max(copy.writer_epoch, copy.accepted_epoch), copy.last);
  };
  return rank(a) > rank(b);
}

Result<std::uint64_t> highest_promise(Channels& channels, std::uint64_t most) {
  std::uint64_t highest = 0;
  VARVE_TRY(gather(channels, state_call(), read_node_state,
                   [&](std::size_t /*node*/, const NodeState& state) -> std::optional<Refusal> {
                     highest = std::max(highest, state.promised_epoch);
                     if (state.promised_epoch <= most) return std::nullopt;
                     return Refusal{"fenced", fmt::format("epoch {} <= last promise {}", most,
                                                          state.promised_epoch)};
                   }));
  return highest;
}

Result<Takeover> take_over(Channels& channels, std::uint64_t epoch, CopyRule rule) {
  channels.abandon();
  VARVE_ASSIGN(const LogIndex segment, claim_epoch(channels, epoch));
  if (segment == LogIndex{}) return Takeover{};
  VARVE_ASSIGN(const Choice choice, choose_copy(channels, segment, rule));
  // Only a minority has its marker, so nothing followed that. It was started after a majority had
  // finalized the segment before.
  if (!choice.copy) return Takeover{segment, segment - 1};

  const Copy copy = *choice.copy;
  VARVE_ASSIGN(const std::string url, url_of_copy(channels, choice, segment));
  VARVE_TRY(channels.ask(
      {.method = Method::kAcceptRecovery,
       .encode = [=](const Stamp& stamp) { return accept_request(stamp, segment, copy, url); },
       .bytes = kRecoveredBytes}));
  VARVE_TRY(channels.ask({Method::kFinalizeLogSegment, [=](const Stamp& stamp) {
                            return finalize_request(stamp, segment, copy.last);
                          }}));
  return Takeover{segment, copy.last};
}

}  // namespace varve::journal
