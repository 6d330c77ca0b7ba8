#include "journal/quorum/rejoiner.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/logging.h"

namespace varve::journal {
namespace {

constexpr Millis kProbeInterval = 100;
constexpr Millis kLongestRejoinDelay = 4000;
// A node that stays in step for this long is forgiven.
constexpr Millis kSteadyTime = 2000;

}  // namespace

bool Rejoiner::tend(Channels& channels, LogIndex open_segment) {
  const Quorum& quorum = channels.quorum();
  const Millis now = channels.now();
  bool wanted = false;
  for (std::size_t index = 0; index < channels.size(); ++index) {
    Node& node = (*nodes_)[index];
    const Channel& channel = channels[index];
    const std::string& address = quorum.uri.nodes[index];
    if (channel.is_in_step()) {
      node.answered = false;
      if (channel.written_segment() != open_segment) continue;
      if (now >= node.probe_at + quorum.scaled(kSteadyTime)) node.delay = 0;
      if (std::exchange(node.reported_out, false)) {
        report(Severity::kWarning, fmt::format("journal node {} is back", address));
      }
    } else if (!std::exchange(node.reported_out, true)) {
      report(Severity::kWarning, fmt::format("writing without journal node {}: {}", address,
                                             first_line(channel.trouble())));
    } else if (std::exchange(node.answered, false)) {
      wanted = true;
      node.delay = std::clamp(2 * node.delay, quorum.scaled(kProbeInterval),
                              quorum.scaled(kLongestRejoinDelay));
      node.probe_at = now + node.delay;
    } else if (channel.is_idle() && now >= node.probe_at) {
      node.probe_at = now + quorum.scaled(kProbeInterval);
      probe(channels, index);
    }
  }
  return wanted;
}

std::uint64_t Rejoiner::highest_promise() const {
  return std::ranges::max_element(*nodes_, {}, &Node::promised)->promised;
}

void Rejoiner::probe(Channels& channels, std::size_t index) {
  const auto done = [nodes = nodes_, index](const Answer& answer) {
    Node& node = (*nodes)[index];
    if (answer) {
      node.answered = true;
      node.promised = read_node_state(*answer).value_or(NodeState{}).promised_epoch;
    } else {
      // A node with a damaged copy of the open segment heals once that is finalized.
      const Refusal& refusal = answer.error();
      node.answered =
          !refusal.exception.empty() && !is_unformatted(refusal) && !is_foreign(refusal);
    }
  };
  channels.post(index, state_call(done));
}

}  // namespace varve::journal
